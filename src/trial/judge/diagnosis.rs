//! A search for a fix to findings.

use super::thresholds::PROBE_FLOOR;
use crate::finding::{Code, Finding};
use crate::support::text::percent;
use crate::trial::results::Diagnosis;

pub fn of_diagnosis(diagnosis: &Diagnosis) -> impl Iterator<Item = Finding> {
    let of_one_engine = diagnosis.one_engine.iter().map(|fix| {
        let message = format!(
            "SGLang gives this draft the target's embedding, and it was tested so; vLLM uses \
                 the draft's own, which is worse: {}",
            fix.effect()
        );
        Finding::new(Code::NotPortable, message, &fix.help)
    });
    let fixes = diagnosis.fix.iter();
    fixes
        .map(|fix| Finding::new(Code::Fix, fix.effect(), &fix.help))
        .chain(of_one_engine)
}

/// The note that no fix was found. `lists_them` adds what was tried.
pub fn no_fix(diagnosis: &Diagnosis, lists_them: bool) -> Option<Finding> {
    let mut message = format!(
        "the draft names the target's next token {} of the time, and {}",
        percent(diagnosis.agreement),
        diagnosis.nothing_helps()?
    );
    if lists_them {
        message += &format!(". These were tried: {}", diagnosis.tried.join("; "));
    }
    let help = if diagnosis.agreement < PROBE_FLOOR {
        "this does not show the cause: the weights may be damaged, undertrained, wrongly \
                 exported or for a different model; export them again, and check what they were trained on"
    } else {
        "a fault that costs only a point or two would not show here"
    };
    Some(Finding::new(Code::NoFix, message, help))
}

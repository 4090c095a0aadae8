//! A search for a fix to findings.

use super::thresholds::PROBE_FLOOR;
use crate::finding::{Code, Finding};
use crate::support::text::percent;
use crate::trial::results::{ConfirmedFix, Diagnosis};

pub fn of_diagnosis(diagnosis: &Diagnosis) -> impl Iterator<Item = Finding> {
    let finding = |code, fix: &ConfirmedFix| {
        Finding::new(code, fix.effect(), &fix.help).fixed_by(fix.fixes.clone())
    };
    let of_one_engine = |fix: &ConfirmedFix| {
        let message = format!(
            "no engine is named, so the draft was tested as the engine that suits it runs it: {}",
            fix.effect()
        );
        Finding::new(Code::NotPortable, message, &fix.help).fixed_by(fix.fixes.clone())
    };
    let findings = [
        diagnosis.fix.as_ref().map(|fix| finding(Code::Fix, fix)),
        diagnosis
            .wiring
            .as_ref()
            .map(|fix| finding(Code::OtherState, fix)),
        diagnosis.one_engine.as_ref().map(of_one_engine),
    ];
    findings.into_iter().flatten()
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

//! What the named release of the named engine will do with these files and flags.

mod config;
mod flags;
mod gguf;
mod held;
mod judge;
mod other_releases;
mod portability;
mod rope;
mod side_config;
mod sources;
mod speculators;
mod stated;

pub use held::{BEFORE_ITS_RELEASES, Held};
pub use stated::weighed;

use self::judge::judge;
use self::stated::{not_audited, of_flags};
use super::{Skip, Subject};
use crate::engine::{Case, Models, Release, forms};
use crate::finding::{Code, Finding};
use crate::pair::EngineTable;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    if let Some(found) = gguf::check(subject) {
        findings.extend(found);
        return Ok(());
    }
    let models = Models::new(subject.pair, subject.target, subject.draft);
    let Some(engine) = &subject.pair.intent.engine else {
        let warnings = models.map(|models| portability::check(subject, models, findings));
        findings.extend(warnings.into_iter().flatten());
        return Ok(());
    };
    let release = match Release::of(engine) {
        Ok(release) => release,
        Err(why) => {
            let label = subject.pair.label(&["engine", "name"], "named here");
            findings.push(not_audited(engine, &why).at(label));
            return Ok(());
        }
    };
    let models = models.ok_or_else(|| Skip("a side's layout is not known".to_owned()))?;
    let on = |release: &Release| judge(subject, models, release, findings, every_rule);
    let found = weighed(engine, &release, on);
    findings.extend(found);
    Ok(())
}

/// For a server whose models are not read.
pub fn check_flags(engine: &EngineTable) -> Vec<Finding> {
    match Release::of(engine) {
        Ok(release) => weighed(engine, &release, |own| of_flags(engine, own, |_| {})),
        Err(why) => vec![not_audited(engine, &why)],
    }
}

fn every_rule(case: &mut Case) {
    let label = || case.models.pair.label(&["engine", "version"], "named here");
    let newer = other_releases::newer(case.release).map(|finding| finding.at(label()));
    case.findings.extend(newer);
    if case.models.draft_files.is_compiled() {
        let fault =
            "cannot load a bundle compiled for Mobilint's NPU: it is no draft, whatever its name";
        case.report(
            Code::EnginePackaging,
            fault,
            "use the EAGLE3 head that it was compiled from",
        );
        return;
    }
    if speculators::is_refused(case) {
        return;
    }
    flags::check(&mut case.of_flags());
    sources::check(case);
    let rules = case.release.rules();
    if rules.refuses_the_method(case) {
        return;
    }
    config::check(case);
    for side in forms::Subject::both(case.release, case.models) {
        let faults = forms::faults(rules.forms(), side, case.effective);
        case.findings.extend(faults);
    }
    rules.check(case);
    for defect in rules.defects().iter().copied().flatten() {
        defect.check(case);
    }
}

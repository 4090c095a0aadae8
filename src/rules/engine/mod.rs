//! What the named release of the named engine will do with these files and flags.

mod config;
mod flags;
mod fp8;
mod judge;
mod other_releases;
mod portability;
mod rope;
mod side_config;
mod sources;

use self::judge::judge;
use super::{Skip, Subject};
use crate::engine::{self, Case, Models, Release, UNTRIED};
use crate::finding::{Code, Finding};
use crate::support::text;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let models = Models::new(subject.pair, subject.target, subject.draft);
    let Some(engine) = &subject.pair.intent.engine else {
        let warnings = models.map(|models| portability::check(subject, models, findings));
        findings.extend(warnings.into_iter().flatten());
        return Ok(());
    };
    let release = match Release::of(engine) {
        Ok(release) => release,
        Err(why) => {
            let message = format!("draftlock has no rules for {engine}: {why}");
            let label = subject.pair.label(&["engine", "name"], "named here");
            let keys = Vec::from_iter(engine::audited().map(|rules| rules.tables().id.key()));
            let meant = text::nearest(&engine.name, keys.iter().map(String::as_str))
                .filter(|name| !name.eq_ignore_ascii_case(&engine.name));
            let help = meant.map_or(UNTRIED.to_owned(), |name| {
                format!("did you mean `{name}`? If not, {UNTRIED}")
            });
            findings.push(Finding::new(Code::EngineNotAudited, message, help).at(label));
            return Ok(());
        }
    };
    let models = models.ok_or_else(|| Skip("a side's layout is not known".to_owned()))?;
    let on = |release: &Release| judge(subject, models, release, findings, every_rule);
    let found = match Release::stated(engine) {
        None => other_releases::weigh_unstated(&release, on),
        Some(_) if release.is_newer_than_the_tables() => other_releases::weigh_newer(on(&release)),
        Some(_) => on(&release),
    };
    findings.extend(found);
    Ok(())
}

fn every_rule(case: &mut Case) {
    other_releases::say_if_newer(case);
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
    flags::check(case);
    sources::check(case);
    config::check(case);
    fp8::check(case);
    let rules = case.release.rules();
    rules.check(case);
    for defect in rules.defects().iter().copied().flatten() {
        defect.check(case);
    }
}

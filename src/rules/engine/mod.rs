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

pub use held::{BEFORE_ITS_RELEASES, Held};

use self::judge::judge;
use super::{Skip, Subject};
use crate::engine::{self, Case, FlagCase, Models, Release, UNTRIED, forms};
use crate::finding::{Code, Finding};
use crate::pair::EngineTable;
use crate::support::text;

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

/// What the rules that read only flags find on one release, and then what `more` does.
fn of_flags(engine: &EngineTable, release: &Release, more: impl Fn(&mut FlagCase)) -> Vec<Finding> {
    let mut findings = Vec::from_iter(other_releases::newer(release));
    let case = &mut FlagCase {
        release,
        flags: &release.flags,
        is_stated: Release::stated(engine).is_some(),
        findings: &mut findings,
    };
    flags::check(case);
    release.rules().check_flags(case);
    more(case);
    findings
}

/// The findings `on` the release, as far as they can be relied on for the one that is meant.
pub fn weighed(
    engine: &EngineTable,
    release: &Release,
    on: impl Fn(&Release) -> Vec<Finding>,
) -> Vec<Finding> {
    let is_known = release.rules().knows_every_release();
    match Release::stated(engine) {
        None if is_known => other_releases::weigh_unstated(release, on),
        Some(_) if release.is_newer_than_the_tables() => other_releases::weigh_newer(on(release)),
        stated if !is_known && (stated.is_none() || !release.is_listed()) => {
            other_releases::weigh_unread(release, on(release))
        }
        _ if release.tables.lists_builds() => other_releases::weigh_build(release, on),
        _ => on(release),
    }
}

fn not_audited(engine: &EngineTable, why: &str) -> Finding {
    let message = format!("draftlock has no rules for {engine}: {why}");
    let keys = Vec::from_iter(engine::audited().map(|rules| rules.tables().id.key()));
    let meant = text::nearest(&engine.name, keys.iter().map(String::as_str))
        .filter(|name| !name.eq_ignore_ascii_case(&engine.name));
    let help = meant.map_or(UNTRIED.to_owned(), |name| {
        format!("did you mean `{name}`? If not, {UNTRIED}")
    });
    Finding::new(Code::EngineNotAudited, message, help)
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

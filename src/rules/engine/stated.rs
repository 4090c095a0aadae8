//! How far the rules reach, for the engine and the release that a pair states.

use super::flags;
use super::other_releases;
use crate::engine::{self, FlagCase, Release, UNTRIED};
use crate::finding::{Code, Finding};
use crate::pair::EngineTable;
use crate::support::text;

/// What the rules that read only flags find on one release, and then what `more` does.
pub fn of_flags(
    engine: &EngineTable,
    release: &Release,
    more: impl Fn(&mut FlagCase),
) -> Vec<Finding> {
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

pub fn not_audited(engine: &EngineTable, why: &str) -> Finding {
    let message = format!("draftlock has no rules for {engine}: {why}");
    let keys = Vec::from_iter(engine::audited().map(|rules| rules.tables().id.key()));
    let meant = text::nearest(&engine.name, keys.iter().map(String::as_str))
        .filter(|name| !name.eq_ignore_ascii_case(&engine.name));
    let help = meant.map_or(UNTRIED.to_owned(), |name| {
        format!("did you mean `{name}`? If not, {UNTRIED}")
    });
    Finding::new(Code::EngineNotAudited, message, help)
}

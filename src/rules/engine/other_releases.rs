//! Findings on a release that is only assumed, or that is newer than the tables. A guess never fails
//! a pair.

use super::judge::without_release;
use crate::engine::{Release, UNTRIED, Version};
use crate::finding::{Code, Finding, Severity};
use crate::support::text::join;

const STATE_IT: &str =
    "state the release, with `--engine NAME@VERSION` or `version` under `[engine]`";

/// These are what the user asked for, or what the files say, and no release is likely to change them.
const BEYOND_THE_TABLES: [Code; 5] = [
    Code::EngineConfig,
    Code::EngineWeakens,
    Code::EngineRevision,
    Code::EngineLossy,
    Code::EngineSimulated,
];

/// With these a server may start, and nothing shows that its draft is run wrongly.
const SILENT: [Code; 5] = [
    Code::EngineTaps,
    Code::EngineIgnores,
    Code::EngineWeakens,
    Code::EngineWrongSide,
    Code::EngineRope,
];

/// A release, and its findings that keep a pair from passing.
struct Faults(Release, Vec<Finding>);

impl Faults {
    fn of(release: Release, mut findings: Vec<Finding>) -> Self {
        findings.retain(|finding| finding.severity() <= Severity::Unproven);
        Self(release, findings)
    }

    fn has(&self, finding: &Finding, on: &Release) -> bool {
        let sought = without_release(finding, on);
        self.1
            .iter()
            .any(|own| without_release(own, &self.0) == sought)
    }
}

pub fn newer(release: &Release) -> Option<Finding> {
    let message = format!(
        "{release} is newer than {}, the newest that draftlock knows, whose rules were applied",
        release.tables.newest()
    );
    let help = format!("upgrade draftlock, or {UNTRIED}");
    let is_newer = release.is_newer_than_the_tables();
    is_newer.then(|| Finding::new(Code::NewerRelease, message, help))
}

pub fn weigh_newer(found: Vec<Finding>) -> Vec<Finding> {
    let weigh = |finding: Finding| {
        if finding.severity() != Severity::Error || BEYOND_THE_TABLES.contains(&finding.code) {
            return finding;
        }
        Finding {
            code: Code::EngineNotAudited,
            message: format!(
                "if it is like the newest known release, {}",
                finding.message
            ),
            help: format!("{}; or {UNTRIED}", finding.help),
            ..finding
        }
    };
    found.into_iter().map(weigh).collect()
}

/// The findings `on` the newest release. An error stands unless some release has neither it nor
/// another in its place.
pub fn weigh_unstated(newest: &Release, on: impl Fn(&Release) -> Vec<Finding>) -> Vec<Finding> {
    let found = on(newest);
    let assumed = Faults::of(newest.clone(), found.clone());
    let all = newest.tables.releases;
    let faults = |release: Release| {
        let findings = on(&release);
        Faults::of(release, findings)
    };
    let is_older = |release: &Release| release.version < newest.version;
    let older = Vec::from_iter(newest.clone().every_known().filter(is_older).map(faults));
    let adds_nothing = |other: &&Faults| other.1.iter().all(|fault| assumed.has(fault, &other.0));

    let weigh = |finding: Finding| {
        let sparing = older
            .iter()
            .filter(adds_nothing)
            .filter(|other| !other.has(&finding, newest));
        let sparing: Vec<Version> = sparing.map(|other| other.0.version).collect();
        if finding.severity() != Severity::Error || sparing.is_empty() {
            return finding;
        }
        warning(finding, stretches(&sparing, all))
    };
    let mut weighed: Vec<Finding> = found.into_iter().map(weigh).collect();

    let is_silent = |other: &&Faults| other.1.iter().all(|fault| SILENT.contains(&fault.code));
    let mut misreading = older
        .iter()
        .rev()
        .filter(is_silent)
        .filter(|_| assumed.1.is_empty());
    if let Some(fault) = misreading.find_map(|other| other.1.first()) {
        // What suits that release may not suit the one that is meant.
        let fault = Finding {
            fixes: Vec::new(),
            ..fault.clone()
        };
        weighed.push(warning(fault, newest.version.to_string()));
    }
    weighed
}

fn warning(finding: Finding, elsewhere: String) -> Finding {
    Finding {
        code: Code::AssumedRelease,
        message: format!(
            "no release is stated, and {}; that is not so in {elsewhere}",
            finding.message
        ),
        help: format!("{STATE_IT}. If this is the one: {}", finding.help),
        ..finding
    }
}

/// Such as `0.5.1 to 0.5.9, 0.5.13`.
fn stretches(some: &[Version], all: &[Version]) -> String {
    let stretches = all.split(|version| !some.contains(version));
    join(stretches.filter_map(|stretch| match stretch {
        [] => None,
        [only] => Some(only.to_string()),
        [first, .., last] => Some(format!("{first} to {last}")),
    }))
}

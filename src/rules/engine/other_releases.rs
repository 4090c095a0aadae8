//! Findings on a release that is only assumed, or that is newer than the tables. A guess never fails
//! a pair.

use super::held::Held;
use crate::engine::{Release, UNTRIED, Version};
use crate::finding::{Code, Finding, Severity};
use crate::support::text::join;

const STATE_IT: &str =
    "state the release, with `--engine NAME@VERSION` or `version` under `[engine]`";

/// The user asked for these, and they change the output on any release.
const BEYOND_THE_TABLES: [Code; 2] = [Code::EngineLossy, Code::EngineSimulated];

/// With these a server may start, and nothing shows that its draft is run wrongly.
const SILENT: [Code; 6] = [
    Code::EngineTaps,
    Code::EngineQuantisation,
    Code::EngineIgnores,
    Code::EngineWeakens,
    Code::EngineWrongSide,
    Code::EngineRope,
];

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
        // A flag that no known release has is most likely the newer one's own.
        let would_fail = finding.severity() == Severity::Error || finding.code == Code::UnknownFlag;
        if !would_fail || BEYOND_THE_TABLES.contains(&finding.code) {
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

/// For an engine of which only some releases were read, where this may be none of them.
pub fn weigh_unread(release: &Release, found: Vec<Finding>) -> Vec<Finding> {
    let message = format!(
        "draftlock has rules for {} {} alone, and none of those is stated",
        release.id(),
        join(release.tables.releases.iter())
    );
    let help = format!("{STATE_IT}; or {UNTRIED}");
    let unread = Finding::new(Code::EngineNotAudited, message, help);
    [vec![unread], weigh_newer(found)].concat()
}

/// For a build that may lie between two that were read. It has the faults that both have.
pub fn weigh_build(build: &Release, on: impl Fn(&Release) -> Vec<Finding>) -> Vec<Finding> {
    let Some([before, after]) = build.neighbours() else {
        return on(build);
    };
    let judged = [&before, &after].map(|own| (own.clone(), on(own)));
    let is_error = |own: &Finding| own.severity() == Severity::Error;
    let both_fail = judged.iter().all(|(_, found)| found.iter().any(is_error));
    let weigh = |held: Held| {
        let is_on_both = held.is_on(before.version) && held.is_on(after.version);
        let mut finding = held.finding;
        if is_on_both {
            finding.message = finding
                .message
                .replace(&after.to_string(), &build.to_string());
            return finding;
        }
        finding.message = format!(
            "{build} lies between {} and {}, which draftlock knows, and {}",
            before.version, after.version, finding.message
        );
        if is_error(&finding) && !both_fail {
            finding.code = Code::EngineNotAudited;
            finding.help += &format!("; or {UNTRIED}");
        }
        finding
    };
    Held::gather(judged.into()).into_iter().map(weigh).collect()
}

/// The findings `on` the newest release, and then those that only older ones have.
pub fn weigh_unstated(newest: &Release, on: impl Fn(&Release) -> Vec<Finding>) -> Vec<Finding> {
    let judged = newest.clone().every_known().map(|release| {
        let findings = on(&release);
        (release, findings)
    });
    let all = Held::gather(judged.collect());
    let is_fault = |held: &&Held| held.finding.severity() <= Severity::Unproven;
    let faults = Faults {
        all: all.iter().filter(is_fault).collect(),
        releases: &newest.tables.releases,
        newest: newest.version,
        is_likely_the_newest: newest.tables.lists_builds(),
    };
    let weigh = |held: &Held| {
        let finding = held.with_its_releases(newest.tables);
        if held.is_on(newest.version) {
            return Some(match faults.code_in_place_of(held) {
                Some(code) => guessed(code, finding),
                None => finding,
            });
        }
        let code = if faults.is_silent(held) {
            Code::AssumedRelease
        } else {
            Code::OnOlderReleases
        };
        // What suits that release may not suit the one that is meant.
        let fixes = Vec::new();
        (finding.severity() != Severity::Note).then(|| guessed(code, Finding { fixes, ..finding }))
    };
    all.iter().filter_map(weigh).collect()
}

/// The findings that keep a pair from passing on one release or another.
struct Faults<'a> {
    all: Vec<&'a Held>,
    releases: &'a [Version],
    newest: Version,
    /// As with an engine whose image is built anew each day.
    is_likely_the_newest: bool,
}

impl Faults<'_> {
    fn on(&self, release: Version) -> impl Iterator<Item = &Held> {
        let all = self.all.iter().copied();
        all.filter(move |fault| fault.is_on(release))
    }

    fn any_release(&self, test: impl Fn(Version) -> bool) -> bool {
        self.releases.iter().copied().any(test)
    }

    /// Whether some release has neither this nor another fault in its place.
    fn is_avoidable(&self, error: &Held) -> bool {
        self.any_release(|release| {
            !error.is_on(release) && self.on(release).all(|fault| fault.is_on(self.newest))
        })
    }

    /// For a finding on the newest release. The pair fails just when every release fails it.
    fn code_in_place_of(&self, held: &Held) -> Option<Code> {
        if !held.is_error() {
            return None;
        }
        if !self.any_release(|release| !self.on(release).any(Held::is_error)) {
            let mut errors = self.on(self.newest).filter(|fault| fault.is_error());
            let another_stands = errors.any(|error| !self.is_avoidable(error));
            return (another_stands && self.is_avoidable(held)).then_some(Code::AssumedRelease);
        }
        let stays = |fault: &Held| !fault.is_error() && fault.is_on(self.newest);
        let may_be_sound = self.any_release(|release| self.on(release).all(stays));
        Some(if may_be_sound && !self.is_likely_the_newest {
            Code::AssumedRelease
        } else {
            Code::EngineNotAudited
        })
    }

    /// Whether an older release starts in spite of it, while the newest has no fault.
    fn is_silent(&self, held: &Held) -> bool {
        let starts = |release| {
            self.on(release)
                .all(|own| SILENT.contains(&own.finding.code))
        };
        held.is_error()
            && self.on(self.newest).next().is_none()
            && self.any_release(|release| held.is_on(release) && starts(release))
    }
}

fn guessed(code: Code, finding: Finding) -> Finding {
    Finding {
        code,
        message: format!("no release is stated, and {}", finding.message),
        help: format!("{STATE_IT}. If this is the one: {}", finding.help),
        ..finding
    }
}

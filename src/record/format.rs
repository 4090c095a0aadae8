//! The format of a record.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::audit::ResolvedPair;
use crate::bench::Benchmark;
use crate::finding::{Code, Finding, FindingEntry, Verdict};
use crate::pair::PairFile;
use crate::source::Origin;
use crate::support::digest::Digest;
use crate::support::secrets::publishable;
use crate::trial::{Comparison, Trial};

pub const SCHEMA_VERSION: u32 = 2;

/// What was established about a pair at one time. It never changes once written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    /// The version of this format.
    pub schema_version: u32,
    /// Counted from 1, as in the file's name.
    pub number: usize,
    /// The SHA-256 of the file before this one. Null in the first.
    pub previous: Option<Digest>,
    /// The SHA-256 of this file as it would be with zeros for these hex digits.
    pub digest: Digest,
    /// In UTC, as RFC 3339.
    pub created: String,
    pub tool: Tool,
    /// The command that wrote it: `lock`, `upgrade`, `restore` or `bench`.
    pub action: String,
    /// Why, in the operator's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The record that a `restore` brought back, whose findings and trial these are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<Restores>,
    pub verdict: Verdict,
    /// True if nothing was run, so that `trial` is null.
    #[serde(rename = "static")]
    pub is_static: bool,
    #[serde(flatten)]
    pub deployment: ResolvedPair,
    pub findings: Vec<FindingEntry>,
    pub trial: Option<Trial>,
    /// How the trial compared with earlier records when it was run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comparisons: Vec<Comparison>,
    /// From `bench --record`. All else in such a record repeats the one before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bench: Option<Benchmark>,
    /// Whether `artifacts/` has a copy of the trial's prompts, named by their digest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prompts_saved: bool,
    /// The pair file, without secrets or absolute paths.
    pub pair_file: PairFile,
}

/// Which record was restored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restores {
    /// Its number, which for a bundle's record may be in another history.
    pub record: usize,
    /// Its own `digest`.
    pub digest: Digest,
    pub from_bundle: bool,
}

/// The program that wrote a document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tool {
    pub name: String,
    pub version: String,
}

impl Tool {
    pub fn this() -> Self {
        Self {
            name: env!("CARGO_PKG_NAME").to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
        }
    }
}

impl Record {
    /// The record that says that this one was brought back.
    pub fn restored(&self, from_bundle: bool) -> Self {
        Self {
            restores: Some(Restores {
                record: self.number,
                digest: self.digest.clone(),
                from_bundle,
            }),
            ..self.repeated_by("restore")
        }
    }

    /// The record that adds a benchmark to this one.
    pub fn with_bench(&self, benchmark: &Benchmark) -> Self {
        Self {
            bench: Some(benchmark.as_recorded()),
            ..self.repeated_by("bench")
        }
    }

    fn repeated_by(&self, action: &str) -> Self {
        Self {
            created: now(),
            tool: Tool::this(),
            action: action.to_owned(),
            reason: None,
            restores: None,
            bench: None,
            ..self.clone()
        }
    }

    pub fn because(self, reason: Option<&str>) -> Self {
        Self {
            reason: reason.map(publishable),
            ..self
        }
    }

    /// A restore or a benchmark keeps the format of the record that it repeats, as it covers no more.
    pub fn is_of_format_1(&self) -> bool {
        self.schema_version == 1
    }

    pub fn finding(&self, code: Code) -> Option<&FindingEntry> {
        self.findings
            .iter()
            .find(|finding| finding.code == code.id())
    }

    /// Whether the operator took this record's figure for the baseline, whatever came before.
    pub fn accepts_a_drop(&self) -> bool {
        let mut drops = [Code::Drop, Code::LowerBaseline]
            .into_iter()
            .filter_map(|code| self.finding(code));
        drops.any(|drop| drop.allowed.is_some())
    }

    /// The comparisons that showed the drop which it accepts.
    pub fn drops(&self) -> impl Iterator<Item = &Comparison> {
        let is_accepted = self.accepts_a_drop();
        self.comparisons
            .iter()
            .filter(move |comparison| is_accepted && comparison.is_a_drop())
    }

    /// The digest of the prompts, if the operator asked for a copy. Format 1 made one unasked.
    pub fn kept_prompts(&self) -> Option<&Digest> {
        let trial = self
            .trial
            .as_ref()
            .filter(|_| self.prompts_saved && !self.is_of_format_1());
        trial.map(|trial| &trial.prompt_set.digest)
    }

    /// Says that the repository which was at `from` is pinned to `commit`.
    pub fn repin(&mut self, from: &Origin, commit: &str) {
        let Origin::Hub { repo, commit: old } = from else {
            return;
        };
        let tables = [&mut self.pair_file.target]
            .into_iter()
            .chain(&mut self.pair_file.draft);
        for table in
            tables.filter(|t| (t.repo.as_ref(), t.revision.as_ref()) == (Some(repo), Some(old)))
        {
            table.revision = Some(commit.to_owned());
        }
        let repo = repo.clone();
        let commit = commit.to_owned();
        self.deployment
            .relocate(from, &Origin::Hub { repo, commit });
    }

    /// How a later trial compares with this record's.
    pub fn compare(&self, later: Option<&Trial>) -> Vec<Comparison> {
        let both = self.trial.as_ref().zip(later);
        both.map_or_else(Vec::new, |(ours, theirs)| {
            Comparison::all(self.number, ours, theirs)
        })
    }

    /// Whether `newer` would add nothing. Measured figures differ in their last places between
    /// CPUs, so only a drop beyond the noise counts. A probe adds nothing to generation.
    pub fn covers(&self, newer: &Self) -> bool {
        if self.schema_version < newer.schema_version {
            // It covers less, but a static record in its place would lose the measurement.
            return self.trial.is_some()
                && newer.trial.is_none()
                && self.deployment.serves_as(&newer.deployment)
                && self.pair_file == newer.pair_file;
        }
        let same_trial = match (&self.trial, &newer.trial) {
            (_, None) => true,
            (None, Some(_)) => false,
            (Some(ours), Some(theirs)) if ours.probe.is_none() && theirs.probe.is_some() => true,
            (Some(ours), Some(theirs)) => ours.has_the_setup_of(theirs),
        };
        same_trial
            && !self
                .compare(newer.trial.as_ref())
                .iter()
                .any(Comparison::is_a_drop)
            && (self.accepts_a_drop() || !newer.accepts_a_drop())
            && (self.prompts_saved || !newer.prompts_saved)
            && self.deployment == newer.deployment
            && self.pair_file == newer.pair_file
            && self.audit_codes().eq(newer.audit_codes())
    }

    /// Those that came of asking a live server.
    pub fn server_findings(&self) -> impl Iterator<Item = Finding> {
        self.findings.iter().filter_map(|entry| {
            let code = Code::parse(&entry.code).filter(|code| code.needs_server())?;
            Some(Finding::new(code, &entry.message, &entry.help))
        })
    }

    /// What it was written in spite of, which holds for as long as it is the newest.
    pub fn warnings(&self) -> impl Iterator<Item = Finding> {
        let codes = [Code::UntriedWeights, Code::OldEvidence, Code::LowerBaseline];
        codes.into_iter().filter_map(|code| {
            let entry = self.finding(code).filter(|entry| entry.allowed.is_none())?;
            Some(Finding::new(code, &entry.message, &entry.help))
        })
    }

    pub(super) fn audit_codes(&self) -> impl Iterator<Item = &str> {
        // Those that depend on the trial or on the record before are no facts about the files.
        let from_trial = |code: Code| {
            code.needs_trial()
                || matches!(
                    code,
                    Code::StaleAllow
                        | Code::UntriedWeights
                        | Code::OldEvidence
                        | Code::OldAllow
                        | Code::HarmlessChange
                        | Code::OnOlderReleases
                )
        };
        let codes = self.findings.iter().map(|finding| &*finding.code);
        codes.filter(move |code| !Code::parse(code).is_some_and(from_trial))
    }
}

pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

//! The document that `--format json` prints.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use super::scan_report::ScanReport;
use super::section::Section;
use super::{About, Event, Exit, benchmark, comparison};
use crate::audit::ResolvedPair;
use crate::bench::{Benchmark, Measurement, Sweep};
use crate::engine::listing::Listing;
use crate::error::{Error, ErrorKind};
use crate::finding::{
    Code, Explanation, FindingEntry, Fix, Label, Location, ReleaseSpan, Severity, Verdict,
};
use crate::outcome::Outcome;
use crate::provenance::catalogue::Declared;
use crate::record::changes::Change;
use crate::record::{Locked, LogEntry, Record, Tool};
use crate::rules::{Assessment, Skipped};
use crate::trial::generate::Completion;
use crate::trial::{Comparison, Trial};
use crate::workflow::every_release::JudgedSpan;
use crate::workflow::fix::Applied;
use crate::workflow::scan::{Scan, path_of, unread_finding};

const SCHEMA_VERSION: u32 = 1;

/// What one run of a command found. Later releases may add fields.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// The version of this format.
    schema_version: u32,
    tool: Tool,
    pub(super) command: String,
    /// Of all the pairs together. Absent if the command gives none, or the exit code is 2 or 4.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) verdict: Option<Verdict>,
    pub(super) exit_code: u8,
    /// For each pair in turn, its root cause first.
    pub(super) findings: Vec<ReportedFinding>,
    pub(super) pairs: Vec<PairReport>,
    /// From `scan`.
    #[serde(flatten)]
    pub(super) scan: Option<ScanReport>,
    /// From `generate`: one for each prompt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    results: Vec<OfPair<Completion>>,
    /// From `suggest`.
    #[serde(skip_serializing_if = "Option::is_none")]
    suggestions: Option<Vec<Declared>>,
    /// From `engines`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    engines: Vec<Listing>,
    /// From `explain`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    explanations: Vec<Explanation>,
    /// From `completions`.
    #[serde(skip_serializing_if = "Option::is_none")]
    script: Option<String>,
    /// What went wrong that says nothing about a pair.
    pub(super) errors: Vec<ErrorEntry>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct OfPair<T> {
    /// The `name` of an entry in `pairs`.
    pub(super) pair: String,
    #[serde(flatten)]
    pub(super) item: T,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct ReportedFinding {
    /// The `name` of an entry in `pairs`.
    pub(super) pair: String,
    #[serde(flatten)]
    pub(super) item: FindingEntry,
    /// The edits that put it right, where they are mechanical and certain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fixes: Vec<Fix>,
    /// With no release stated, or with `all`: the engine's releases that it holds for. Absent if it
    /// holds for every one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    releases: Vec<ReleaseSpan>,
}

/// What was found or done for one pair.
#[derive(Default, Serialize, JsonSchema)]
pub(super) struct PairReport {
    pub(super) name: String,
    /// The pair file as it was named, or the file that starts the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) verdict: Option<Verdict>,
    #[serde(flatten)]
    pub(super) deployment: Option<ResolvedPair>,
    /// From `check --engine NAME@all`, oldest first. The settings beside it are the newest release's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    releases: Vec<JudgedSpan>,
    /// Which of the report's are its own.
    #[serde(skip)]
    pub(super) findings: Range<usize>,
    /// Rules that could not run.
    pub(super) skipped: Vec<Skipped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) trial: Option<Trial>,
    /// From `bench`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) bench: Option<Benchmark>,
    /// From `sweep`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sweep: Option<Sweep>,
    /// The file that `init`, `fix` or `export` wrote, or the record that was appended.
    #[serde(skip_serializing_if = "Option::is_none")]
    written: Option<String>,
    /// The record that was shown, verified or compared, or the newest after a command that passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) record: Option<Record>,
    /// From `upgrade` and `diff`: the number of the record that `changes` start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) baseline: Option<usize>,
    /// From `upgrade`, `diff` and `restore`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) changes: Option<Vec<Change>>,
    /// From `lock`, `upgrade`, `diff` and `verify --rerun`: one for each mode that both trials ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) comparisons: Vec<Comparison>,
    /// From `fix`: what it did, in order. The findings are those that are left.
    #[serde(skip_serializing_if = "Option::is_none")]
    applied: Option<Vec<Applied>>,
    /// From `log`, the newest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) history: Option<Vec<LogEntry>>,
    /// From `restore`: the line that starts the pair.
    #[serde(skip_serializing_if = "Option::is_none")]
    launch: Option<String>,
    /// Where the pair file was kept as it was, because no record has all that it said.
    #[serde(skip_serializing_if = "Option::is_none")]
    set_aside: Option<String>,
    /// From `lock`, `upgrade` and `restore`: the deployment files that do not start the record yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    behind: Vec<String>,
    /// From `sync`: the deployment files that it edited, or with `--dry-run` would edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    edited: Option<Vec<String>>,
    /// From `sync`: a unified diff of those files that no earlier pair's `diff` has.
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    /// From `export` with no `--output`.
    #[serde(skip_serializing_if = "Option::is_none")]
    export: Option<String>,
}

/// Bad input, or a failure of the environment.
#[derive(Serialize, JsonSchema)]
pub(super) struct ErrorEntry {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) pair: Option<String>,
    /// That pair's file, as it was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) file: Option<String>,
    kind: Blame,
    pub(super) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) help: Option<String>,
    pub(super) locations: Vec<Location>,
}

/// `input` is exit code 2, `unproven` 3, and `environment` 4.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Blame {
    Input,
    Environment,
    Unproven,
}

impl Report {
    pub(super) fn new(command: &str) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            tool: Tool::this(),
            command: command.to_owned(),
            verdict: None,
            exit_code: 0,
            findings: Vec::new(),
            pairs: Vec::new(),
            scan: None,
            results: Vec::new(),
            suggestions: None,
            engines: Vec::new(),
            explanations: Vec::new(),
            script: None,
            errors: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, about: Option<&About>, result: Result<Event, Error>) {
        let name = about.map(|about| about.name.clone());
        let file = about.and_then(|about| Some(about.file.as_ref()?.display().to_string()));
        match result {
            Ok(event) => self.add_event(&name.unwrap_or_default(), file, event),
            Err(error) => self.errors.push(ErrorEntry {
                pair: name,
                file,
                kind: match error.kind {
                    ErrorKind::Input => Blame::Input,
                    ErrorKind::Unavailable | ErrorKind::Environment => Blame::Environment,
                    ErrorKind::Unproven => Blame::Unproven,
                },
                message: error.message,
                help: error.help,
                locations: error.labels.iter().map(Label::location).collect(),
            }),
        }
    }

    fn add_event(&mut self, name: &str, file: Option<String>, event: Event) {
        let mut pair = PairReport {
            name: name.to_owned(),
            file,
            verdict: event.verdict(),
            ..PairReport::default()
        };
        let mut assessment = Assessment::default();
        match event {
            Event::Judged { outcome, locked } => {
                assessment = pair.take_outcome(*outcome);
                pair.take_locked(locked.map(|locked| *locked));
            }
            Event::JudgedOnEveryRelease(every) => {
                (assessment, pair.releases) = (pair.take_outcome(every.outcome), every.spans);
            }
            Event::Verified(verified) => {
                (assessment, pair.trial) = (verified.assessment, verified.trial);
                pair.record = verified.record.map(|stored| stored.record);
                pair.comparisons = verified.comparisons;
            }
            Event::Upgraded(upgraded) => {
                assessment = pair.take_outcome(upgraded.outcome);
                pair.take_locked(upgraded.locked);
                (pair.baseline, pair.changes) = (Some(upgraded.baseline), Some(upgraded.changes));
            }
            Event::Fixed(fixed) => {
                assessment = pair.take_outcome(fixed.outcome);
                pair.applied = Some(fixed.applied);
                pair.written = fixed.written.map(|path| path.display().to_string());
            }
            Event::Restored(restored) => {
                (assessment, pair.changes) = (restored.assessment, Some(restored.changes));
                pair.launch = restored.launch;
                pair.take_locked(restored.locked);
            }
            Event::Synced(synced) => {
                assessment = synced.assessment;
                (pair.edited, pair.diff) = (Some(synced.files), Some(synced.diff));
            }
            Event::Exported(exported) => {
                (assessment, pair.export) = (exported.assessment, exported.text);
                pair.written = exported.written.map(|path| path.display().to_string());
            }
            Event::Compared(compared) => {
                (pair.baseline, pair.changes) =
                    (Some(compared.from.number), Some(compared.changes));
                (pair.record, pair.comparisons) = (Some(compared.to), compared.comparisons);
            }
            Event::Logged(entries) => pair.history = Some(entries),
            Event::Generated { generated, .. } => {
                assessment = generated.assessment;
                let completions = generated.completions.into_iter().flatten();
                self.results.extend(completions.map(of_pair(name)));
            }
            Event::Measured {
                measured, locked, ..
            } => {
                (assessment, pair.deployment) = (measured.assessment, measured.deployment);
                match measured.measurement {
                    Some(Measurement::Benchmark(bench)) => pair.bench = Some(bench),
                    Some(Measurement::Sweep(sweep)) => pair.sweep = Some(sweep),
                    None => {}
                }
                pair.take_locked(locked.map(|locked| *locked));
            }
            Event::Scanned(scan) => return self.add_scan(*scan),
            Event::Completions(script) => return self.script = Some(script),
            Event::Created {
                path,
                assessment: found,
                ..
            } => {
                (assessment, pair.written) = (found, Some(path.display().to_string()));
            }
            Event::Suggested { drafts, .. } => return self.suggestions = Some(drafts),
            Event::Listed(engines) => return self.engines = engines,
            Event::Explained(explanations) => return self.explanations = explanations,
            Event::Shown(stored) => pair.record = Some(stored.record),
        }
        self.push(pair, assessment);
    }

    fn push(&mut self, mut pair: PairReport, assessment: Assessment) {
        let first = self.findings.len();
        let findings = assessment.findings.into_iter();
        self.findings
            .extend(findings.map(|finding| ReportedFinding {
                pair: pair.name.clone(),
                item: finding.entry(),
                fixes: finding.fixes,
                releases: finding.releases,
            }));
        pair.findings = first..self.findings.len();
        pair.skipped = assessment.skipped;
        self.pairs.push(pair);
    }

    /// Each server is a pair too, as is each file that could not be read.
    fn add_scan(&mut self, scan: Scan) {
        self.scan = Some(ScanReport::of(&scan));
        let about = |name: &str, at: &Label, verdict| PairReport {
            name: name.to_owned(),
            file: Some(path_of(at).to_owned()),
            verdict,
            ..PairReport::default()
        };
        for server in scan.servers {
            let mut pair = about(&server.name, &server.at, server.verdict());
            match server.judged {
                Ok(_) if pair.verdict.is_none() => {}
                Ok(judged) => {
                    pair.deployment = judged.deployment;
                    self.push(pair, judged.assessment);
                }
                Err(error) => {
                    let file = pair.file.map(Into::into);
                    self.add(
                        Some(&About {
                            name: pair.name,
                            file,
                        }),
                        Err(error),
                    );
                }
            }
        }
        for file in &scan.unread {
            let name = format!("{} (unread)", path_of(&file.at));
            let mut assessment = Assessment::default();
            assessment.findings.push(unread_finding(file));
            self.push(about(&name, &file.at, Some(Verdict::Unproven)), assessment);
        }
    }

    pub(super) fn finish(&mut self, exit: Exit) {
        self.exit_code = exit.code();
        // One pair's pass must not stand for a run in which another could not be judged.
        if !matches!(exit, Exit::BadInput | Exit::Environment) {
            let verdicts = self.pairs.iter().filter_map(|pair| pair.verdict);
            self.verdict = verdicts
                .chain((exit == Exit::Unproven).then_some(Verdict::Unproven))
                .min();
        }
    }

    /// Whether a pair did not pass for a reason that a wrong listing, or wrong bytes in a part of a
    /// file, could have given.
    pub(super) fn blames_what_was_read(&self) -> bool {
        const OTHERS: [&str; 7] = [
            "behaviour",
            "policy",
            "provenance",
            "record",
            "revision",
            "server",
            "tree",
        ];
        let could_be = |finding: &FindingEntry| {
            let is_of_a_listing = [Code::FilesDiffer, Code::NoProvenance]
                .iter()
                .any(|code| code.id() == finding.code);
            finding.severity != Severity::Note
                && finding.allowed.is_none()
                && (is_of_a_listing
                    || !OTHERS.iter().any(|family| finding.code.starts_with(family)))
        };
        self.exit_code != 0 && self.findings.iter().any(|finding| could_be(&finding.item))
    }
}

impl PairReport {
    /// What `bench` or `sweep` measured, with the conditions first.
    pub(super) fn measurement(&self) -> Vec<Section> {
        let of_bench = self.bench.iter().flat_map(benchmark::sections);
        of_bench
            .chain(self.sweep.iter().flat_map(comparison::sweep))
            .collect()
    }

    fn take_outcome(&mut self, outcome: Outcome) -> Assessment {
        (self.deployment, self.trial) = (Some(outcome.deployment), outcome.trial);
        self.comparisons = outcome.comparisons;
        outcome.assessment
    }

    fn take_locked(&mut self, locked: Option<Locked>) {
        if let Some(Locked {
            stored,
            is_new,
            set_aside,
            behind,
        }) = locked
        {
            self.behind = behind;
            self.set_aside = set_aside.map(|path| path.display().to_string());
            self.written = is_new.then(|| stored.path.display().to_string());
            self.record = Some(stored.record);
        }
    }
}

fn of_pair<T>(pair: &str) -> impl Fn(T) -> OfPair<T> {
    |item| OfPair {
        pair: pair.to_owned(),
        item,
    }
}

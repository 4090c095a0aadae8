//! The document that `--format json` prints.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Event, Exit};
use crate::audit::Deployment;
use crate::checkpoint::catalogue::Declared;
use crate::error::{Error, ErrorKind};
use crate::finding::{Explanation, FindingEntry, Label, Location, Verdict};
use crate::record::{Record, Tool};
use crate::rules::{Assessment, Skipped};
use crate::trial::Trial;
use crate::trial::generate::Completion;

const SCHEMA_VERSION: u32 = 1;

/// What one run of a command found. Later releases may add fields.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// The version of this format.
    schema_version: u32,
    tool: Tool,
    command: String,
    /// Of all the pairs together. Absent if the command gives none, or the exit code is 2 or 4.
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    exit_code: u8,
    /// For each pair in turn, its root cause first.
    findings: Vec<OfPair<FindingEntry>>,
    pairs: Vec<PairReport>,
    /// From `generate`: one for each prompt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    results: Vec<OfPair<Completion>>,
    /// From `suggest`.
    #[serde(skip_serializing_if = "Option::is_none")]
    suggestions: Option<Vec<Declared>>,
    /// From `explain`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    explanations: Vec<Explanation>,
    /// What went wrong that says nothing about a pair.
    errors: Vec<ErrorEntry>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct OfPair<T> {
    /// The `name` of an entry in `pairs`.
    pair: String,
    #[serde(flatten)]
    item: T,
}

/// What was found or done for one pair.
#[derive(Default, Serialize, JsonSchema)]
struct PairReport {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    #[serde(flatten)]
    deployment: Option<Deployment>,
    /// Rules that could not run.
    skipped: Vec<Skipped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trial: Option<Trial>,
    /// The file that `init` or `lock` wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    written: Option<String>,
    /// The record that `show` read, or the newest one after a `lock` that passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    record: Option<Record>,
}

/// Bad input, or a failure of the environment.
#[derive(Serialize, JsonSchema)]
struct ErrorEntry {
    #[serde(skip_serializing_if = "Option::is_none")]
    pair: Option<String>,
    kind: Blame,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<String>,
    locations: Vec<Location>,
}

/// `input` is exit code 2, and `environment` 4.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Blame {
    Input,
    Environment,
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
            results: Vec::new(),
            suggestions: None,
            explanations: Vec::new(),
            errors: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, pair: Option<&str>, result: Result<Event, Error>) {
        match result {
            Ok(event) => self.add_event(pair.unwrap_or_default(), event),
            Err(error) => self.errors.push(ErrorEntry {
                pair: pair.map(str::to_owned),
                kind: match error.kind {
                    ErrorKind::Input => Blame::Input,
                    ErrorKind::Unavailable | ErrorKind::Environment => Blame::Environment,
                },
                message: error.message,
                help: error.help,
                locations: error.labels.iter().map(Label::location).collect(),
            }),
        }
    }

    fn add_event(&mut self, name: &str, event: Event) {
        let mut pair = PairReport {
            name: name.to_owned(),
            ..PairReport::default()
        };
        let mut assessment = Assessment::default();
        match event {
            Event::Judged { outcome, locked } => {
                assessment = outcome.assessment;
                pair.verdict = Some(outcome.verdict);
                pair.deployment = Some(outcome.deployment);
                pair.trial = outcome.trial;
                if let Some(locked) = locked {
                    let path = locked.stored.path.display();
                    pair.written = locked.is_new.then(|| path.to_string());
                    pair.record = Some(locked.stored.record);
                }
            }
            Event::Generated { generated, verdict } => {
                assessment = generated.assessment;
                pair.verdict = verdict;
                let completions = generated.completions.into_iter().flatten();
                self.results.extend(completions.map(of_pair(name)));
            }
            Event::Created {
                path,
                assessment: found,
            } => {
                (assessment, pair.written) = (found, Some(path.display().to_string()));
            }
            Event::Suggested { drafts, .. } => return self.suggestions = Some(drafts),
            Event::Explained(explanations) => return self.explanations = explanations,
            Event::Shown(stored) => pair.record = Some(stored.record),
        }
        let entries = assessment.findings.iter().map(|finding| finding.entry());
        self.findings.extend(entries.map(of_pair(name)));
        pair.skipped = assessment.skipped;
        self.pairs.push(pair);
    }

    pub(super) fn finish(mut self, exit: Exit) -> String {
        self.exit_code = exit.code();
        // One pair's pass must not stand for a run in which another could not be judged.
        if !matches!(exit, Exit::BadInput | Exit::Environment) {
            self.verdict = self.pairs.iter().filter_map(|pair| pair.verdict).min();
        }
        serde_json::to_string_pretty(&self).expect("a report has only string keys") + "\n"
    }
}

fn of_pair<T>(pair: &str) -> impl Fn(T) -> OfPair<T> {
    |item| OfPair {
        pair: pair.to_owned(),
        item,
    }
}

//! The format of a record.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::seal;
use crate::audit::Deployment;
use crate::error::Result;
use crate::finding::{Code, Finding, FindingEntry, Verdict};
use crate::outcome::Outcome;
use crate::pair::{ModelTable, Pair, PairFile, Reference, relative_path};
use crate::support::digest::Digest;
use crate::support::secrets::{self, publishable};
use crate::trial::Trial;

pub const SCHEMA_VERSION: u32 = 1;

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
    /// The command that wrote it: `lock`.
    pub action: String,
    pub verdict: Verdict,
    /// True if nothing was run, so that `trial` is null.
    #[serde(rename = "static")]
    pub is_static: bool,
    #[serde(flatten)]
    pub deployment: Deployment,
    pub findings: Vec<FindingEntry>,
    pub trial: Option<Trial>,
    /// The pair file, without secrets or absolute paths.
    pub pair_file: PairFile,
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
    /// Its place in the history is filled in when it is appended.
    pub(super) fn new(pair: &Pair, outcome: &Outcome) -> Result<Self> {
        let entry = |finding: &Finding| FindingEntry {
            message: publishable(&finding.message),
            allowed: finding.allowed.as_deref().map(publishable),
            ..finding.entry()
        };
        Ok(Self {
            schema_version: SCHEMA_VERSION,
            number: 0,
            previous: None,
            digest: seal::blank(),
            created: format!("{:.0}", jiff::Timestamp::now()),
            tool: Tool::this(),
            action: "lock".to_owned(),
            verdict: outcome.verdict,
            is_static: outcome.trial.is_none(),
            deployment: outcome.deployment.clone(),
            findings: outcome.assessment.findings.iter().map(entry).collect(),
            trial: outcome.trial.clone(),
            pair_file: publishable_pair_file(pair, &outcome.deployment)?,
        })
    }

    /// Whether `newer` would add nothing. Measured figures are not compared, since they differ in
    /// their last places between CPUs; what was measured, and how, is.
    pub(super) fn covers(&self, newer: &Self) -> bool {
        let same_trial = match (&self.trial, &newer.trial) {
            (_, None) => true,
            (None, Some(_)) => false,
            (Some(ours), Some(theirs)) => ours.has_the_setup_of(theirs),
        };
        same_trial
            && self.deployment == newer.deployment
            && self.pair_file == newer.pair_file
            && self.audit_codes().eq(newer.audit_codes())
    }

    fn audit_codes(&self) -> impl Iterator<Item = &str> {
        // Whether an allowance for a trial's finding is stale also depends on the trial.
        let from_trial = |code: Code| code.needs_trial() || code == Code::StaleAllow;
        let codes = self.findings.iter().map(|finding| &*finding.code);
        codes.filter(move |code| !Code::parse(code).is_some_and(from_trial))
    }
}

fn publishable_pair_file(pair: &Pair, deployment: &Deployment) -> Result<PairFile> {
    let mut file = PairFile {
        target: table(&pair.target),
        draft: pair.draft.as_ref().map(table),
        engine: deployment.engine.clone(),
        ..pair.intent.clone()
    };
    if let Some(evidence) = &mut file.evidence {
        evidence.url = secrets::redact(&evidence.url);
    }
    for allow in &mut file.allow {
        allow.reason = publishable(&allow.reason);
    }
    if let (Some(prompts), Some(folder)) = (&mut file.test.prompts, &pair.folder)
        && Path::new(prompts).is_absolute()
    {
        *prompts = relative_path(Path::new(prompts), folder)?;
    }
    Ok(file)
}

fn table(reference: &Reference) -> ModelTable {
    match reference {
        Reference::Hub { repo, revision } => ModelTable::hub(repo.to_string(), revision.clone()),
        Reference::Folder { name, .. } => ModelTable::folder(name.clone()),
    }
}

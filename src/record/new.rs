//! The record of an outcome, with no secret or absolute path in it.

use super::format::{Record, SCHEMA_VERSION, Tool, now};
use super::{seal, settings};
use crate::finding::{Finding, FindingEntry};
use crate::outcome::Outcome;
use crate::pair::Pair;
use crate::support::secrets::publishable;
use crate::trial::Trial;

impl Record {
    /// Its place in the history is filled in when it is appended.
    pub fn new(action: &str, pair: &Pair, outcome: &Outcome) -> Self {
        let entry = |finding: &Finding| FindingEntry {
            message: publishable(&finding.message),
            allowed: finding.allowed.as_deref().map(publishable),
            ..finding.entry()
        };
        Self {
            schema_version: SCHEMA_VERSION,
            number: 0,
            previous: None,
            digest: seal::blank(),
            created: now(),
            tool: Tool::this(),
            action: action.to_owned(),
            reason: None,
            restores: None,
            verdict: outcome.verdict,
            is_static: outcome.trial.is_none(),
            deployment: outcome.deployment.clone(),
            findings: outcome.assessment.findings.iter().map(entry).collect(),
            trial: outcome.trial.clone().map(|trial| Trial {
                tree_view: None,
                ..trial
            }),
            comparisons: outcome.comparisons.clone(),
            bench: None,
            prompts_saved: false,
            pair_file: settings::as_recorded(&pair.intent, pair.folder.as_deref()),
        }
    }
}

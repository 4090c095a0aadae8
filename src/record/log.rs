//! A history in brief.

use schemars::JsonSchema;
use serde::Serialize;

use super::artifacts::Artifacts;
use super::{History, Restores, changes};
use crate::bench::Recommendation;
use crate::pair::{Method, TreeShape};
use crate::source::Origin;
use crate::support::threads;
use crate::trial::{Comparison, Estimate, Trial};

/// One record, in brief.
#[derive(Serialize, JsonSchema)]
pub struct LogEntry {
    pub number: usize,
    pub created: String,
    pub action: String,
    pub reason: Option<String>,
    pub restores: Option<Restores>,
    pub target: Origin,
    /// Null while speculation is off.
    pub draft: Option<Origin>,
    pub method: Option<Method>,
    pub tree: Option<TreeShape>,
    pub engine: Option<String>,
    /// Null if nothing was generated.
    pub acceptance_length: Option<Estimate>,
    /// The drops that were accepted with this record, each with both figures.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drops: Vec<Comparison>,
    /// Present if the trial was a probe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agreement: Option<Estimate>,
    /// The engine and release, if the trial was live.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// Present if the record was written by `bench`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recommendation: Option<Recommendation>,
    /// What differs from the record before, in a few words each.
    pub changed: Vec<String>,
}

impl LogEntry {
    /// The newest first.
    pub fn all(history: &History, artifacts: &Artifacts, limit: Option<usize>) -> Vec<Self> {
        let indices = (0..history.records.len())
            .rev()
            .take(limit.unwrap_or(usize::MAX));
        threads::map_on_cores(&indices.collect::<Vec<_>>(), |index| {
            Self::of(history, artifacts, *index)
        })
    }

    fn of(history: &History, artifacts: &Artifacts, index: usize) -> Self {
        let record = &history.records[index].record;
        let before = history.records[..index].last();
        let changes = before.map(|before| {
            changes::between(&before.record, record, &|model, name| {
                artifacts.copy_of(model, name)
            })
        });
        let deployment = &record.deployment;
        Self {
            number: record.number,
            created: record.created.clone(),
            action: record.action.clone(),
            reason: record.reason.clone(),
            restores: record.restores.clone(),
            target: deployment.target.origin.clone(),
            draft: deployment.draft.as_ref().map(|draft| draft.origin.clone()),
            method: deployment.method,
            tree: deployment.tree.map(|tree| tree.effective),
            engine: deployment.engine.as_ref().map(ToString::to_string),
            acceptance_length: record.trial.as_ref().and_then(Trial::acceptance_length),
            drops: record.drops().cloned().collect(),
            agreement: record.trial.as_ref().and_then(Trial::agreement),
            server: record
                .trial
                .as_ref()
                .and_then(|trial| Some(trial.server.as_ref()?.to_string())),
            recommendation: record.bench.as_ref().map(|bench| bench.recommendation),
            changed: changes::in_short(&changes.unwrap_or_default()),
        }
    }
}

//! One difference between two records.

use schemars::JsonSchema;
use serde::Serialize;

use crate::audit::ModelEntry;
use crate::checkpoint::Role;
use crate::support::difference::Difference;

/// One thing that differs. A side on which it is absent has null.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    pub part: Part,
    /// For a model's file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The setting, config key or finding. Absent where a whole file is compared by its digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub from: Option<String>,
    pub to: Option<String>,
}

/// What a change belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Target,
    Draft,
    /// The method, taps, tree and provenance, and the pair file's other settings.
    Pair,
    /// The engine as declared.
    Engine,
    /// What that engine will use.
    Effective,
    /// A finding of the audit that comes or goes.
    Finding,
}

/// Gives a small file of a model, if it can be had.
pub type Contents<'a> = &'a dyn Fn(&ModelEntry, &str) -> Option<Vec<u8>>;

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Change {
    pub(super) fn of(part: Part, Difference { key, from, to }: Difference) -> Self {
        Self {
            part,
            role: None,
            file: None,
            key: Some(key),
            from,
            to,
        }
    }
}

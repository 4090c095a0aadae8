//! A live server, as reports and records hold it: with no address, key or folder.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::EngineId;
use crate::pair::TreeShape;

/// What a live server reported of itself. A part is null if it has none, or did not report it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServerSummary {
    pub engine: EngineId,
    /// For llama.cpp, its build and commit.
    pub release: Option<String>,
    /// A repository with any revision, or the last name of a path.
    pub target: Option<String>,
    pub draft: Option<String>,
    /// In the engine's own spelling.
    pub method: Option<String>,
    pub tree: Option<TreeShape>,
    pub dtype: Option<String>,
    pub quantisation: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_length: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// What could not be compared with the pair.
    pub not_reported: Vec<String>,
}

impl fmt::Display for ServerSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.release {
            Some(release) => write!(f, "{} {release}", self.engine),
            None => self.engine.fmt(f),
        }
    }
}

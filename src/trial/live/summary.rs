//! A live server, as reports and records hold it: with no address, key or folder.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::identity::Place;
use crate::engine::live::{Family, Served, Server};
use crate::pair::TreeShape;

/// What a live server reported of itself. A part is null if it has none, or did not report it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServerSummary {
    pub engine: Family,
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

impl ServerSummary {
    pub(super) fn of(server: &Server, not_reported: Vec<&str>) -> Self {
        let reported = &server.description;
        let text = |words: &Option<String>| words.as_deref().map(|words| server.quoted(words));
        let model = |served: &Option<Served>| {
            text(&served.as_ref().map(|model| Place::of(model).to_string()))
        };
        Self {
            engine: reported.family,
            release: text(&reported.release),
            target: model(&reported.target),
            draft: model(&reported.draft),
            method: text(&reported.method),
            tree: reported.tree,
            dtype: text(&reported.dtype),
            quantisation: text(&reported.quantisation),
            context_length: reported.context_length,
            device: text(&reported.device),
            not_reported: not_reported.into_iter().map(str::to_owned).collect(),
        }
    }
}

impl fmt::Display for ServerSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.release {
            Some(release) => write!(f, "{} {release}", self.engine),
            None => self.engine.fmt(f),
        }
    }
}

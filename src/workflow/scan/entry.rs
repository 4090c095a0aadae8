//! A server as `scan --format json` lists it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::deploy::{Text, open};
use crate::engine::EngineId;
use crate::engine::launch::Deployed;
use crate::pair::TreeTable;
use crate::support::secrets;

/// A speculative server, as its files state it. What is open is spelled as a shell would, `$NAME`.
#[derive(Clone, Serialize, JsonSchema)]
pub struct ServerEntry {
    /// The file that starts it, relative to the folder scanned.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// The Compose service, the Kubernetes object or the llama-swap model.
    pub name: Option<String>,
    pub engine: EngineId,
    pub image: Option<String>,
    /// From an official image's tag or a pinned install, or else from `--engine`.
    pub release: Option<String>,
    /// As the engine receives it.
    pub target: Option<String>,
    /// Null where there is no separate draft.
    pub draft: Option<String>,
    pub target_revision: Option<String>,
    pub draft_revision: Option<String>,
    /// EAGLE, EAGLE3, MTP, DFLASH, DSPARK, STANDALONE, NGRAM or another of the engine's methods.
    pub method: Option<String>,
    /// The parts that are stated.
    pub tree: Option<TreeTable>,
    /// The variables and paths that are open, and that the pair depends on.
    pub unresolved: Vec<String>,
}

impl ServerEntry {
    pub fn of(server: &Deployed) -> Self {
        let at = &server.started.at;
        let stated = &server.reading.stated;
        let shown = |text: &str| secrets::redact_value("url", &open::spelled(text));
        let value = |text: &Option<Text>| text.as_deref().map(shown);
        Self {
            file: at.document.file.clone(),
            line: at.position().0 + 1,
            name: server.started.name.as_deref().map(open::spelled),
            engine: server.reading.engine,
            image: value(&server.place().image),
            release: server.version(),
            target: value(&stated.target),
            draft: value(&stated.draft),
            target_revision: value(&stated.revision),
            draft_revision: value(&stated.draft_revision),
            method: stated.method_name.clone(),
            tree: Some(stated.tree_table()).filter(|tree| !tree.is_empty()),
            unresolved: server.unresolved(),
        }
    }
}

//! What an operator needs to know to rebuild a pair, as reports and records hold it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::ModelEntry;
use super::named::NamedFile;
use crate::checkpoint::Role;
use crate::engine::Effective;
use crate::engine::launch::as_served;
use crate::finding::Side;
use crate::pair::{EngineTable, Method, TreeShape, TreeTable};
use crate::rules::provenance::Provenance;
use crate::source::Origin;

/// A pair with nothing left open: commits for branches, and values for defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResolvedPair {
    /// As declared, or else as the tensors show. Null if neither says.
    pub method: Option<Method>,
    pub target: ModelEntry,
    /// Null while speculation is off.
    pub draft: Option<ModelEntry>,
    /// The target layers, counted from 0, whose inputs an EAGLE3 or DFlash draft was trained on.
    pub taps: Vec<i64>,
    /// Null while speculation is off.
    pub tree: Option<TreeEntry>,
    /// As declared.
    pub engine: Option<EngineTable>,
    /// What that engine will use. Null with no engine, or one that draftlock does not know.
    pub effective: Option<Effective>,
    /// The tokenizer in use.
    pub tokenizer: Option<FileOrigin>,
    /// The chat template in use.
    pub chat_template: Option<FileOrigin>,
    pub provenance: Provenance,
    /// What the engine's flags and variables name. Only a record lists them, from format 2 on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named_files: Option<Vec<NamedFile>>,
}

/// The tree as it was asked for, and as it runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TreeEntry {
    pub declared: TreeTable,
    pub effective: TreeShape,
}

/// Which repository a file comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileOrigin {
    pub side: Side,
    #[serde(flatten)]
    pub origin: Origin,
    pub file: String,
}

impl ResolvedPair {
    /// The target, and the draft if it is in use and has files of its own.
    pub fn models(&self) -> impl Iterator<Item = (Side, &ModelEntry)> {
        let draft = self
            .draft
            .as_ref()
            .filter(|draft| draft.origin != self.target.origin);
        [(Side::Target, &self.target)]
            .into_iter()
            .chain(draft.map(|draft| (Side::Draft, draft)))
    }

    /// Says that the model which was at `from` is now at `to`.
    pub fn relocate(&mut self, from: &Origin, to: &Origin) {
        let models = [&mut self.target].into_iter().chain(&mut self.draft);
        let files = self.tokenizer.iter_mut().chain(&mut self.chat_template);
        let origins = models
            .map(|model| &mut model.origin)
            .chain(files.map(|file| &mut file.origin));
        origins
            .filter(|origin| *origin == from)
            .for_each(|origin| origin.clone_from(to));
    }

    fn in_each_model(
        &self,
        other: &Self,
        holds: impl Fn(&ModelEntry, &ModelEntry) -> bool,
    ) -> bool {
        self.models().count() == other.models().count()
            && self
                .models()
                .zip(other.models())
                .all(|((_, ours), (_, theirs))| holds(ours, theirs))
    }

    pub fn has_the_weights_of(&self, other: &Self) -> bool {
        self.in_each_model(other, ModelEntry::has_the_weights_of)
    }

    /// Whether both sides are the same commits, or folders with the same files.
    pub fn has_the_models_of(&self, other: &Self) -> bool {
        self.in_each_model(other, |ours, theirs| {
            // A folder is known by its files, since a bundle brings them back elsewhere.
            let commits =
                [ours, theirs].map(|m| Some(&m.origin).filter(|o| matches!(o, Origin::Hub { .. })));
            commits[0] == commits[1] && ours.has_the_files_of(theirs, |_| true)
        })
    }

    fn has_the_named_files_of(&self, other: &Self) -> bool {
        let both = self.named_files.as_ref().zip(other.named_files.as_ref());
        both.is_none_or(|(ours, theirs)| {
            ours.len() == theirs.len()
                && ours.iter().zip(theirs).all(|(a, b)| a.has_the_files_of(b))
        })
    }

    /// Whether the same trial at one tree must give the same figures for both: on the embedded
    /// runtime, or with `is_live` on the engine too.
    pub fn drafts_as(&self, other: &Self, is_live: bool) -> bool {
        let loading = |d: &Self| {
            d.effective
                .clone()
                .map(|e| (e.taps, e.embedding, e.head, e.dtype))
        };
        let is_loaded_alike = loading(self)
            .zip(loading(other))
            .is_none_or(|(a, b)| a == b);
        self.in_each_model(other, |ours, theirs| {
            ours.has_the_files_of(theirs, |role| role != Role::Card)
        }) && self.has_the_named_files_of(other)
            && is_loaded_alike
            && (!is_live
                || self.engine.as_ref().map(as_served) == other.engine.as_ref().map(as_served))
    }

    /// Whether an engine would be started in the same way, on the same files.
    pub fn serves_as(&self, other: &Self) -> bool {
        let settings = |d: &Self| {
            (
                d.method,
                d.tree.map(|tree| tree.effective),
                d.engine.as_ref().map(as_served),
            )
        };
        self.has_the_models_of(other)
            && self.has_the_named_files_of(other)
            && settings(self) == settings(other)
    }
}

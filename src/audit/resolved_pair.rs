//! What an operator needs to know to rebuild a pair, as reports and records hold it.

mod files;
mod mentions;
mod named;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::files::{
    FileEntry, Files, TEMPLATE_KEY, holds_a_secret, is_a_file_with_a_secret, is_listed_in_format_1,
    served_names, statements_of,
};
pub use self::named::{Located, NamedFile, named_files, project_of};
use super::{Audit, Opened};
use crate::checkpoint::Role;
use crate::engine::Effective;
use crate::engine::launch::as_served;
use crate::error::Result;
use crate::finding::Side;
use crate::pair::{EngineTable, Method, TreeShape, TreeTable};
use crate::rules::provenance::{self, Provenance};
use crate::source::Origin;
use crate::support::secrets;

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

/// One side of the pair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelEntry {
    #[serde(flatten)]
    pub origin: Origin,
    /// What its card declares, or `the terms in FILE`. Null if it declares none.
    pub license: Option<String>,
    /// By name. Only a record lists them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: Files,
    /// True if `files` has every file that an engine may read. Format 1 lists only some kinds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all_files: bool,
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

impl Audit {
    pub fn deployment(&self) -> ResolvedPair {
        let target = &self.target.checkpoint;
        let from_target = |file: &str| FileOrigin {
            side: Side::Target,
            origin: target.origin.clone(),
            file: file.to_owned(),
        };
        let entry = |side: &Opened| ModelEntry {
            origin: side.source.origin.clone(),
            license: side.licence(),
            files: BTreeMap::new(),
            all_files: false,
        };
        let alone = ResolvedPair {
            method: None,
            target: entry(&self.target),
            draft: None,
            taps: Vec::new(),
            tree: None,
            engine: self
                .pair
                .intent
                .engine
                .as_ref()
                .map(EngineTable::publishable),
            effective: None,
            tokenizer: target.tokenizer_file.map(from_target),
            chat_template: (target.chat.template.as_ref()).map(|t| from_target(t.file)),
            provenance: Provenance::None,
            named_files: None,
        };
        if !self.pair.speculates() {
            return alone;
        }
        ResolvedPair {
            method: self.method(),
            draft: Some(entry(&self.draft)),
            taps: self.taps(),
            tree: Some(TreeEntry {
                declared: self.pair.intent.tree,
                effective: self.effective_tree(),
            }),
            effective: self.on_the_engine().map(|effective| Effective {
                tokenizer: secrets::publishable(&effective.tokenizer),
                ..effective
            }),
            provenance: provenance::of(&self.subject()),
            ..alone
        }
    }

    /// With every file listed, for which a folder's weights are hashed.
    pub fn deployment_with_files(&self) -> Result<ResolvedPair> {
        let (mut deployment, intent) = (self.deployment(), &self.pair.intent);
        let sides = [(Side::Target, &self.target), (Side::Draft, &self.draft)];
        let models = [&mut deployment.target]
            .into_iter()
            .chain(&mut deployment.draft);
        for (model, (side, opened)) in models.zip(sides) {
            model.files = opened.file_entries(intent.copies(side))?;
            model.all_files = opened.source.is_fully_listed();
        }
        let named = self.named_files().into_iter().map(|found| found.entry);
        let models = [&self.target.checkpoint, &self.draft.checkpoint];
        let code = (intent.engine.iter()).flat_map(|engine| named::code_elsewhere(engine, models));
        deployment.named_files = Some(named.chain(code).collect());
        Ok(deployment)
    }

    pub fn named_files(&self) -> Vec<Located> {
        named_files(
            self.pair.intent.engine.as_ref(),
            self.pair.folder.as_deref(),
        )
    }
}

impl ResolvedPair {
    /// The target, and the draft if it is in use and has files of its own.
    pub fn models(&self) -> impl Iterator<Item = (Side, &ModelEntry)> {
        let draft = (self.draft.as_ref()).filter(|draft| draft.origin != self.target.origin);
        [(Side::Target, &self.target)]
            .into_iter()
            .chain(draft.map(|draft| (Side::Draft, draft)))
    }

    /// Says that the model which was at `from` is now at `to`.
    pub fn relocate(&mut self, from: &Origin, to: &Origin) {
        let models = [&mut self.target].into_iter().chain(&mut self.draft);
        let files = self.tokenizer.iter_mut().chain(&mut self.chat_template);
        let origins =
            (models.map(|model| &mut model.origin)).chain(files.map(|file| &mut file.origin));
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
            && (self.models().zip(other.models()))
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
        let loading =
            |d: &Self| (d.effective.clone()).map(|e| (e.taps, e.embedding, e.head, e.dtype));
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

impl Opened {
    fn licence(&self) -> Option<String> {
        let is_licence = |name: &&str| {
            ["LICENSE", "LICENCE"]
                .iter()
                .any(|l| name.to_uppercase().starts_with(l))
        };
        let file = || {
            self.source
                .top_level_names()
                .find(is_licence)
                .map(|name| format!("the terms in {name}"))
        };
        self.checkpoint.card.licence.clone().or_else(file)
    }
}

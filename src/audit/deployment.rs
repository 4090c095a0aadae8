//! What an operator needs to know to rebuild a pair, as reports and records hold it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Audit, Opened};
use crate::checkpoint::{Role, TOKENIZERS};
use crate::engine::Effective;
use crate::error::Result;
use crate::finding::Side;
use crate::pair::{Engine, Method, TreeShape, TreeTable};
use crate::rules::provenance::{self, Provenance};
use crate::source::Origin;
use crate::support::digest::Digest;
use crate::support::secrets;

/// The audit does not read these, but an engine may.
const UNREAD_FILES: [&str; 6] = [
    "adapter_config.json",
    "added_tokens.json",
    "merges.txt",
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
];

pub type Files = BTreeMap<String, FileEntry>;

/// A pair with nothing left open: commits for branches, and values for defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Deployment {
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
    pub engine: Option<Engine>,
    /// What that engine will use. Null with no engine, or one that draftlock does not know.
    pub effective: Option<Effective>,
    /// The tokenizer in use.
    pub tokenizer: Option<FileOrigin>,
    /// The chat template in use.
    pub chat_template: Option<FileOrigin>,
    pub provenance: Provenance,
}

/// One side of the pair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelEntry {
    #[serde(flatten)]
    pub origin: Origin,
    /// What its card declares, or `the terms in FILE`. Null if it declares none.
    pub license: Option<String>,
    /// Weights, configs, tokenizer files and card, by name. Only `lock` lists them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: Files,
}

/// One file of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileEntry {
    pub size: u64,
    pub digest: Digest,
    /// Whether the pair's `artifacts/` has a copy, named by the digest's hex digits.
    pub saved: bool,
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
    pub fn deployment(&self) -> Deployment {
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
        };
        let alone = Deployment {
            method: None,
            target: entry(&self.target),
            draft: None,
            taps: Vec::new(),
            tree: None,
            engine: self.pair.intent.engine.as_ref().map(Engine::publishable),
            effective: None,
            tokenizer: target.tokenizer_file.map(from_target),
            chat_template: (target.chat.template.as_ref()).map(|t| from_target(t.file)),
            provenance: Provenance::None,
        };
        if !self.pair.speculates() {
            return alone;
        }
        Deployment {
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
    pub fn deployment_with_files(&self) -> Result<Deployment> {
        let (mut deployment, intent) = (self.deployment(), &self.pair.intent);
        deployment.target.files = self
            .target
            .file_entries(intent.keeps_copies(Side::Target))?;
        if let Some(draft) = &mut deployment.draft {
            draft.files = self.draft.file_entries(intent.keeps_copies(Side::Draft))?;
        }
        Ok(deployment)
    }
}

impl Deployment {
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

    pub fn has_the_weights_of(&self, other: &Self) -> bool {
        fn weights(deployment: &Deployment) -> impl Iterator<Item = &Digest> {
            let files = deployment.models().flat_map(|(_, model)| &model.files);
            files.filter_map(|(name, file)| {
                (Role::of(name) == Role::Weights).then_some(&file.digest)
            })
        }
        weights(self).eq(weights(other))
    }

    /// Whether both sides are the same commits, or folders with the same files.
    pub fn has_the_models_of(&self, other: &Self) -> bool {
        fn models(deployment: &Deployment) -> impl Iterator<Item = impl PartialEq> {
            deployment.models().map(|(_, model)| {
                // A folder is known by its files, since a bundle brings them back elsewhere.
                let origin = Some(&model.origin).filter(|o| matches!(o, Origin::Hub { .. }));
                let digests = model.files.iter().map(|(name, file)| (name, &file.digest));
                (origin, digests.collect::<Vec<_>>())
            })
        }
        models(self).eq(models(other))
    }

    /// Whether an engine would be started in the same way, on the same files.
    pub fn serves_as(&self, other: &Self) -> bool {
        let settings = |d: &Self| {
            (
                d.method,
                d.tree.map(|tree| tree.effective),
                d.engine.clone(),
            )
        };
        self.has_the_models_of(other) && settings(self) == settings(other)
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

    /// The files that make up the model, but for the small ones that the audit has read.
    fn unread_files(&self) -> impl Iterator<Item = String> {
        let weights = self.checkpoint.tensors.iter().flat_map(|t| t.files());
        let is_used = |name: &&str| {
            TOKENIZERS[1..].contains(name) || UNREAD_FILES.contains(name) || name.ends_with(".py")
        };
        let others = self.source.top_level_names().filter(is_used);
        weights.chain(others.map(str::to_owned))
    }

    /// The names that a record of it would list.
    pub fn file_names(&self) -> impl Iterator<Item = String> {
        (self.checkpoint.files.keys().cloned()).chain(self.unread_files())
    }

    /// A folder's weights are hashed; the hub lists the digests of its own.
    fn file_entries(&self, keeps_copies: bool) -> Result<Files> {
        let Self { source, checkpoint } = self;
        let mut entries = BTreeMap::new();
        for (name, bytes) in &checkpoint.files {
            let entry = FileEntry {
                size: bytes.len() as u64,
                digest: Digest::sha256(bytes),
                saved: keeps_copies && checkpoint.artifacts().any(|(saved, _)| saved == name),
            };
            entries.insert(name.clone(), entry);
        }
        for name in self.unread_files() {
            if let Some(size) = source.size(&name) {
                let entry = FileEntry {
                    size,
                    digest: source.digest(&name)?,
                    saved: false,
                };
                entries.insert(name, entry);
            }
        }
        Ok(entries)
    }
}

//! What an operator needs to know to rebuild a pair, as reports and records hold it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Audit, Opened};
use crate::checkpoint::TOKENIZERS;
use crate::engine::Effective;
use crate::error::Result;
use crate::finding::Side;
use crate::pair::{Engine, Method, TreeShape, TreeTable};
use crate::rules::provenance::{self, Provenance};
use crate::source::Origin;
use crate::support::digest::Digest;
use crate::support::secrets;

/// The audit does not read these, but an engine's tokenizer may.
const TOKENIZER_PARTS: [&str; 2] = ["added_tokens.json", "merges.txt"];

/// A pair with nothing left open: commits for branches, and values for defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Deployment {
    /// As declared, or else as the tensors show. Null if neither says.
    pub method: Option<Method>,
    pub target: ModelEntry,
    pub draft: ModelEntry,
    /// The target layers, counted from 0, whose inputs an EAGLE3 or DFlash draft was trained on.
    pub taps: Vec<i64>,
    pub tree: TreeEntry,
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
    pub files: BTreeMap<String, FileEntry>,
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
        Deployment {
            method: self.method(),
            target: entry(&self.target),
            draft: entry(&self.draft),
            taps: self.taps(),
            tree: TreeEntry {
                declared: self.pair.intent.tree,
                effective: self.effective_tree(),
            },
            engine: self.pair.intent.engine.as_ref().map(publishable),
            effective: self.on_the_engine().map(|effective| Effective {
                tokenizer: secrets::publishable(&effective.tokenizer),
                ..effective
            }),
            tokenizer: target.tokenizer_file.map(from_target),
            chat_template: (target.chat.template.as_ref()).map(|t| from_target(t.file)),
            provenance: provenance::of(&self.subject()),
        }
    }
}

fn publishable(engine: &Engine) -> Engine {
    let arguments = secrets::redact_arguments(&engine.args).into_iter();
    Engine {
        args: arguments.map(|a| secrets::publishable(&a)).collect(),
        ..engine.clone()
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

    /// A folder's weights are hashed; the hub lists the digests of its own.
    pub fn file_entries(&self) -> Result<BTreeMap<String, FileEntry>> {
        let Self { source, checkpoint } = self;
        let mut entries = BTreeMap::new();
        for (name, bytes) in &checkpoint.files {
            let entry = FileEntry {
                size: bytes.len() as u64,
                digest: Digest::sha256(bytes),
                saved: checkpoint.artifacts().any(|(saved, _)| saved == name),
            };
            entries.insert(name.clone(), entry);
        }
        let weights = checkpoint.tensors.iter().flat_map(|t| t.files());
        let unread = TOKENIZERS[1..].iter().chain(&TOKENIZER_PARTS);
        for name in weights.chain(unread.map(|name| (*name).to_owned())) {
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

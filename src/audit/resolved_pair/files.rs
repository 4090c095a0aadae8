//! The files of one model, as a record lists them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha1::{Digest as _, Sha1};

use crate::audit::Opened;
use crate::checkpoint::{CARD, CONFIG, Card, Role, json_object};
use crate::error::Result;
use crate::finding::{Document, Side};
use crate::pair::{FILE_NAME, RECORDS_FOLDER, RESTORED_FOLDER, Reference, is_gguf};
use crate::provenance::claims;
use crate::source::{Origin, Source};
use crate::support::digest::Digest;
use crate::support::secrets::{self, SettingsFile};
use crate::support::text;

/// The hub knows a larger file by its SHA-256.
pub const MOST_SMALL_FILE_BYTES: u64 = 10 << 20;
pub const TEMPLATE_KEY: &str = "chat_template";

/// What a record of format 1 lists, beside the weights that the audit reads and top-level Python.
const LISTED_IN_FORMAT_1: &str = "README.md adapter_config.json added_tokens.json \
    chat_template.jinja chat_template.json config.json generation_config.json hf_quant_config.json \
    merges.txt model.safetensors.index.json preprocessor_config.json processor_config.json \
    quant_config.json quantize_config.json special_tokens_map.json tekken.json tiktoken.model \
    tokenizer.json tokenizer.model tokenizer_config.json video_preprocessor_config.json vocab.json";

/// A download of a gated model still has the card that asks for the agreement, or its licence.
static GATED_CARD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^(extra_gated_\w+:|license(_name)?: *["']?(llama|gemma))"#)
        .expect("the pattern is a constant")
});

pub type Files = BTreeMap<String, FileEntry>;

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

/// One file of a model, or one that the engine's settings name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileEntry {
    pub size: u64,
    pub digest: Digest,
    /// Whether the pair's `artifacts/` has a copy, named by the digest's hex digits.
    pub saved: bool,
    /// How the hub would list this small file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git_id: Option<Digest>,
    /// In a card, the digest of the models and the licence that it names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub statements: Option<Digest>,
    /// In `tokenizer_config.json`, the digests of its chat template and of all its other keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template_and_rest: Option<[Digest; 2]>,
}

impl FileEntry {
    pub fn new(size: u64, digest: Digest) -> Self {
        Self {
            size,
            digest,
            saved: false,
            git_id: None,
            statements: None,
            template_and_rest: None,
        }
    }

    pub(super) fn listed(source: &Source, name: &str) -> Result<Self> {
        let digest = source.digest(name)?;
        Ok(Self::new(source.size(name).unwrap_or_default(), digest))
    }

    fn read(name: &str, bytes: &[u8]) -> Self {
        let blob = Sha1::new_with_prefix(format!("blob {}\0", bytes.len())).chain_update(bytes);
        let halves = |mut config: serde_json::Map<_, _>| {
            let template = config.shift_remove(TEMPLATE_KEY).unwrap_or_default();
            [template, config.into()].map(|half| Digest::sha256(half.to_string().as_bytes()))
        };
        let config = (name == "tokenizer_config.json").then(|| json_object(bytes));
        Self {
            git_id: Some(Digest::GitBlob(hex::encode(blob.finalize()))),
            statements: (name == CARD).then(|| statements_of(bytes)),
            template_and_rest: config.flatten().map(halves),
            ..Self::new(bytes.len() as u64, Digest::sha256(bytes))
        }
    }

    /// The hub and a folder know the same small file by different kinds of digest.
    pub fn is(&self, other: &Self) -> bool {
        self.digest == other.digest
            || self.git_id.as_ref() == Some(&other.digest)
            || other.git_id.as_ref() == Some(&self.digest)
    }
}

/// The digest of what a card states: the models that it names, their relation, and the licence.
pub fn statements_of(card: &[u8]) -> Digest {
    let card = Card::parse(Document {
        side: Side::Draft,
        file: CARD.to_owned(),
        title: CARD.to_owned(),
        text: text::decode_lossy(card),
        verbatim: true,
        line_ends: Default::default(),
    });
    let claims = card
        .base_models
        .iter()
        .cloned()
        .chain(claims::in_prose(&card));
    let mut named: Vec<_> = claims.map(|claim| (claim.name, claim.commit)).collect();
    named.sort();
    named.dedup();
    let stated = serde_json::json!([named, card.relation, card.licence]);
    Digest::sha256(stated.to_string().as_bytes())
}

/// Whether a model's small file has a key or password in it, and so must not be copied.
pub fn holds_a_secret(name: &str, bytes: &[u8]) -> bool {
    !Role::is_vocabulary(name)
        && Role::of(name) != Role::Weights
        && text::decode(bytes).is_ok_and(|text| {
            if SettingsFile::is_the_name_of_one(name) {
                SettingsFile::read(&text).surely_holds_a_secret
            } else {
                secrets::holds_a_secret(&text)
            }
        })
}

pub fn is_a_file_with_a_secret(name: &str, path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.len() <= MOST_SMALL_FILE_BYTES)
        && fs::read(path).is_ok_and(|bytes| holds_a_secret(name, &bytes))
}

/// Every file that an engine may read. A pair that is kept among them is no part of the model.
pub fn served_names(source: &Source) -> Result<Vec<String>> {
    let has_a_pair = |folder: &str| source.size(&format!("{folder}{FILE_NAME}")).is_some();
    let is_of_a_pair = |name: &str| {
        let first = name.split('/').next().unwrap_or(name);
        ["head", "artifacts", RECORDS_FOLDER, RESTORED_FOLDER].contains(&first)
            || [FILE_NAME, "prompts", "files-"]
                .iter()
                .any(|own| first.starts_with(own))
    };
    source.names(|name| {
        (Role::is_unread(name) && source.gguf_parts().is_none())
            || (name.ends_with('/') && has_a_pair(name))
            || (has_a_pair("") && is_of_a_pair(name))
    })
}

pub fn is_listed_in_format_1(name: &str) -> bool {
    LISTED_IN_FORMAT_1.split(' ').any(|listed| listed == name)
        || (name.ends_with(".py") && !name.contains('/'))
}

impl ModelEntry {
    /// Its first file, if it is a GGUF model.
    pub fn gguf(&self) -> Option<&String> {
        let file = self.files.keys().find(|name| is_gguf(name));
        file.filter(|_| !self.files.contains_key(CONFIG))
    }

    /// For a GGUF on the hub, names the recorded file in place of a quantisation.
    pub fn with_its_file(&self, mut reference: Reference) -> Reference {
        if let (Reference::Hub { repo, .. }, Some(file)) = (&mut reference, self.gguf()) {
            repo.gguf = Some(file.clone());
        }
        reference
    }

    /// Its files, but for those that `other` lacks only because it lists fewer kinds.
    pub fn files_beside<'a>(&'a self, other: &Self) -> BTreeMap<&'a str, &'a FileEntry> {
        let is_weights = |name: &str| Role::of(name) == Role::Weights;
        let has_other_weights = other
            .files
            .keys()
            .any(|name| is_weights(name) && !self.files.contains_key(name));
        let counts = |name: &str| {
            other.all_files
                || !self.all_files
                || other.files.contains_key(name)
                || is_listed_in_format_1(name)
                || (has_other_weights && is_weights(name))
        };
        let files = self.files.iter().map(|(name, file)| (name.as_str(), file));
        files
            .filter(|(name, _)| counts(name) && !name.starts_with("._"))
            .collect()
    }

    /// Whether the two have the same files, of those whose role `counts`.
    pub fn has_the_files_of(&self, other: &Self, counts: impl Fn(Role) -> bool) -> bool {
        let mut ours = self.files_beside(other);
        let mut theirs = other.files_beside(self);
        ours.retain(|name, _| counts(Role::of(name)));
        theirs.retain(|name, _| counts(Role::of(name)));
        ours.keys().eq(theirs.keys()) && ours.iter().all(|(name, file)| file.is(theirs[name]))
    }

    pub fn has_the_weights_of(&self, other: &Self) -> bool {
        self.has_the_files_of(other, |role| role == Role::Weights)
    }
}

impl Opened {
    /// Whether its files may not be passed on: the hub gates or hides it, or a folder's card says so.
    pub fn is_restricted(&self) -> bool {
        let card = self.checkpoint.files.get(CARD);
        self.source.is_restricted()
            || (self.source.is_folder()
                && card.is_some_and(|card| GATED_CARD.is_match(&String::from_utf8_lossy(card))))
    }

    /// A folder's files are hashed, and the hub lists the digests of its own. `copies` is the pair
    /// file's key.
    pub fn file_entries(&self, copies: Option<bool>) -> Result<Files> {
        let Self { source, checkpoint } = self;
        let keeps_copies = copies.unwrap_or_else(|| !self.is_restricted());
        let mut entries = Files::new();
        for (name, bytes) in &checkpoint.files {
            let is_kept = keeps_copies && checkpoint.artifacts().any(|(kept, _)| kept == name);
            let entry = FileEntry {
                saved: is_kept && !holds_a_secret(name, bytes),
                ..FileEntry::read(name, bytes)
            };
            entries.insert(name.clone(), entry);
        }
        let weights = checkpoint.tensors.iter().flat_map(|t| t.files());
        for name in weights.chain(served_names(source)?) {
            let Some(size) = source.size(&name).filter(|_| !entries.contains_key(&name)) else {
                continue;
            };
            let is_small = size <= MOST_SMALL_FILE_BYTES && Role::of(&name) != Role::Weights;
            let entry = if source.is_folder() && is_small {
                FileEntry::read(&name, &source.read(&name)?)
            } else {
                FileEntry::listed(source, &name)?
            };
            entries.insert(name, entry);
        }
        Ok(entries)
    }
}

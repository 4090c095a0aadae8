//! Bytes to facts: config dialects, tensor headers, tokenizer, card.

mod card;
mod classify;
mod dialect;
mod header;
mod json;
pub mod layout;
pub mod lineage;
mod model;
mod reader;
mod shards;
mod template;
mod tensors;
mod token_map;
mod torch;
mod vocabulary;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

pub use card::{Card, Claim};
pub use json::Section;
pub use model::{Block, Eagle3, Kind, Model, Names};
pub use template::{Chat, Template};
pub use tensors::{TensorInfo, Tensors};
pub use token_map::{D2T, T2D, TokenMap};
pub use vocabulary::Vocabulary;

use self::reader::{Fault, Reader};
use crate::error::Result;
use crate::finding::{Code, Finding, Side};
use crate::source::{Origin, Source};

pub const CONFIG: &str = "config.json";
pub const CARD: &str = "README.md";
pub const TOKENIZER: &str = "tokenizer.json";
const GENERATION_CONFIG: &str = "generation_config.json";

/// All that headers and small files tell of one side of a pair. A part is absent if the
/// checkpoint lacks it or `defects` says why it cannot be read.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub side: Side,
    pub origin: Origin,
    /// The small files, as they are stored.
    pub files: BTreeMap<String, Arc<[u8]>>,
    pub config: Option<Section>,
    pub tensors: Option<Tensors>,
    pub model: Option<Model>,
    pub token_map: TokenMap,
    pub vocabulary: Option<Arc<Vocabulary>>,
    pub chat: Chat,
    pub card: Card,
    /// The end tokens that the configs name.
    pub stop_ids: BTreeSet<u32>,
    pub defects: Vec<Finding>,
}

impl Checkpoint {
    pub fn read(side: Side, source: &Source) -> Result<Self> {
        let names = [
            CONFIG,
            GENERATION_CONFIG,
            CARD,
            TOKENIZER,
            shards::index(source),
        ];
        let reader = Reader::new(side, source, &[&names[..], &template::FILES].concat())?;
        let mut defects = Vec::new();

        let config = keep(&mut defects, reader.json(CONFIG)).flatten();
        if source.size(CONFIG).is_none() {
            source.confirm_absent(CONFIG)?;
            defects.push(Finding::new(
                Code::MissingFile,
                format!("the {side}, {}, has no {CONFIG}", source.origin),
                "name the repository or folder that holds the model's config and weights",
            ));
        }
        let tensors = match reader.tensors() {
            Ok(tensors) => Some(tensors),
            Err(Fault::Checkpoint(defect)) => keep(&mut defects, Err(defect)),
            Err(Fault::Environment(error)) => return Err(error),
        };
        let token_map = (tensors.as_ref()).map(|tensors| TokenMap::read(source, tensors));
        let vocabulary =
            (reader.text(TOKENIZER)).and_then(|t| t.map(Vocabulary::parse).transpose());
        let generation = keep(&mut defects, reader.json(GENERATION_CONFIG)).flatten();

        let checkpoint = Self {
            side,
            origin: source.origin.clone(),
            stop_ids: [&config, &generation]
                .into_iter()
                .flat_map(stop_ids)
                .collect(),
            config,
            tensors,
            model: None,
            token_map: token_map.transpose()?.unwrap_or_default(),
            vocabulary: keep(&mut defects, vocabulary).flatten().map(Arc::new),
            chat: keep(&mut defects, reader.chat()).unwrap_or_default(),
            card: reader.card(),
            files: reader.files,
            defects,
        };
        Ok(checkpoint.described())
    }

    /// Works out `model` from the config and the tensors as they now stand.
    pub fn described(mut self) -> Self {
        let (side, tensors) = (self.side, self.tensors.as_ref());
        let config = (self.config.as_ref()).filter(|_| tensors.is_some() || side == Side::Target);
        let model = config.map(|config| dialect::describe(side, config, tensors));
        self.model = keep(&mut self.defects, model.transpose()).flatten();
        self
    }

    /// The models that this one says it was made from, or made for.
    pub fn claims(&self) -> Vec<Claim> {
        let in_config = self.config.as_ref().and_then(Claim::in_config);
        let in_card = self.card.base_models.iter().cloned();
        in_card.chain(in_config).collect()
    }

    /// The tokenizer files, chat template, configs and card: what a record keeps a copy of.
    pub fn artifacts(&self) -> impl Iterator<Item = (&String, &Arc<[u8]>)> {
        (self.files.iter()).filter(|(name, _)| !shards::is_index(name))
    }
}

fn keep<T>(defects: &mut Vec<Finding>, part: std::result::Result<T, Finding>) -> Option<T> {
    part.map_err(|defect| defects.push(defect)).ok()
}

fn stop_ids(config: &Option<Section>) -> Vec<u32> {
    let ids = match config.as_ref().and_then(|c| c.get("eos_token_id")) {
        Some(Value::Array(ids)) => &ids[..],
        single => single.map_or(&[][..], std::slice::from_ref),
    };
    let id = |value: &Value| u32::try_from(value.as_u64()?).ok();
    ids.iter().filter_map(id).collect()
}

fn damaged(side: Side, file: &str, cause: &str) -> Finding {
    Finding::new(
        Code::Damaged,
        format!("the {side}'s {file} is damaged: {cause}"),
        "get the file again from where it was made or published",
    )
}

/// Recognises what is often saved in place of a file, by its first bytes.
fn impostor(start: &[u8]) -> Option<&'static str> {
    match start.trim_ascii_start() {
        [] => Some("it is empty"),
        [b'<', ..] => Some("it is a web page, probably an error that was saved in its place"),
        start if start.starts_with(b"version ") => {
            Some("it is a Git LFS pointer; `git lfs pull` fetches the real file")
        }
        _ => None,
    }
}

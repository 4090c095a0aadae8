//! Bytes to facts: config dialects, tensor headers, tokenizer, card.

mod card;
pub mod catalogue;
mod claim;
mod dialect;
pub mod drift;
mod encoding;
#[cfg(test)]
mod fuzz_tests;
mod head;
mod header;
mod json;
pub mod layout;
pub mod likeness;
pub mod lineage;
mod model;
mod prose;
pub mod quantisation;
mod reader;
mod relatives;
mod role;
pub mod samples;
mod shards;
pub mod skip_list;
mod template;
mod tensors;
mod token_map;
mod torch;
mod unfinished;
mod unindexed;
mod vocabulary;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

pub use card::Card;
pub use claim::{Claim, Witness};
pub use dialect::{ConfigClass, families, mtp, unknown_layout};
pub use head::{Bundle, DefaultTaps, Dflash, Mtp, MtpStyle, Norm, Switch, TapHead, TapList};
pub use json::{Section, json_object};
pub use model::{
    Block, Eagle, Experts, Familiarity, Kind, Latent, Model, Names, RopeScaling, Yarn,
};
pub use prose::names_a_draft;
pub use role::Role;
pub use template::{Chat, Template};
pub use tensors::{TensorInfo, Tensors};
pub use token_map::{D2T, T2D, TokenMap};
pub use vocabulary::Vocabulary;

use self::dialect::Class;
use self::encoding::MarkedFile;
use self::quantisation::{MODELSLIM_FILE, Quantisation, SIDE_FILES};
use self::reader::{Fault, Reader};
use self::unindexed::Unindexed;
use crate::error::Result;
use crate::finding::{Code, Finding, Side};
use crate::pair::RepoId;
use crate::source::{Origin, Source};
use crate::support::limits::{Limit, PATTERNS};

pub const CONFIG: &str = "config.json";
pub const CARD: &str = "README.md";
pub const TOKENIZER: &str = "tokenizer.json";
/// A tokenizer in any of these formats is one that an engine can use, though only the first is read.
pub const TOKENIZERS: [&str; 5] = [
    TOKENIZER,
    "tokenizer.model",
    "tiktoken.model",
    "tekken.json",
    "vocab.json",
];
/// The trained vector that a DFlash draft puts in its masked slots.
pub const MASK_EMBEDDING: &str = "mask_embedding.pt";
const GENERATION_CONFIG: &str = "generation_config.json";

/// All that headers and small files tell of one side of a pair. A part is absent if the
/// checkpoint lacks it or `defects` says why it cannot be read.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub side: Side,
    pub origin: Origin,
    /// The repository and commit, where they are known.
    pub identity: Option<(RepoId, String)>,
    /// Whether this is the MTP layer of a whole model, and the other files are that model's.
    pub is_inside_a_model: bool,
    /// The small files, as they are stored.
    pub files: BTreeMap<String, Arc<[u8]>>,
    pub marked_files: Vec<MarkedFile>,
    pub has_mask_embedding: bool,
    pub config: Option<Section>,
    pub generation_config: Option<Section>,
    pub quantisation: Option<Quantisation>,
    pub tensors: Option<Tensors>,
    pub unindexed_mtp: Option<Unindexed>,
    pub model: Option<Model>,
    pub token_map: TokenMap,
    pub tokenizer_file: Option<&'static str>,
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
        let reader = Reader::new(
            side,
            source,
            &[
                &names[..],
                &template::FILES,
                &SIDE_FILES.map(|(name, _)| name),
            ]
            .concat(),
        )?;
        let mut defects = Vec::new();

        let config = keep(&mut defects, reader.json(CONFIG)).flatten();
        if source.size(CONFIG).is_none() {
            source.confirm_absent(CONFIG)?;
            let unfinished = reader.unfinished(|name| name == CONFIG);
            defects.push(unfinished.unwrap_or_else(|| without_config(side, source)));
        }
        let mut tensors = match reader.tensors() {
            Ok(tensors) => Some(tensors),
            Err(Fault::Checkpoint(defect)) => keep(&mut defects, Err(defect)),
            Err(Fault::Environment(error)) => return Err(error),
        };
        if let (Some(tensors), true) = (
            &mut tensors,
            config.as_ref().is_some_and(dialect::is_bundle),
        ) {
            for name in [D2T, T2D] {
                let stored = format!("{}{name}", dialect::BUNDLE_DRAFT_PREFIX);
                let table = tensors.by_name.remove(&stored);
                tensors
                    .by_name
                    .extend(table.map(|info| (name.to_owned(), info)));
            }
        }
        let mut beside = SIDE_FILES.iter();
        let beside = beside
            .find_map(|(name, scheme)| Some((keep(&mut defects, reader.json(name))??, *scheme)));
        let token_map = (tensors.as_ref()).map(|tensors| TokenMap::read(source, tensors));
        let vocabulary =
            (reader.text(TOKENIZER)).and_then(|t| t.map(Vocabulary::parse).transpose());
        let generation = keep(&mut defects, reader.json(GENERATION_CONFIG)).flatten();

        let quantisation = Quantisation::read(config.as_ref(), beside).or_else(|| {
            source
                .size(MODELSLIM_FILE)
                .map(|_| Quantisation::modelslim())
        });
        if quantisation
            .as_ref()
            .is_some_and(|q| q.has_too_many_patterns)
        {
            defects.push(too_large(side, PATTERNS));
        }

        let checkpoint = Self {
            side,
            origin: source.origin.clone(),
            identity: source.identity(),
            is_inside_a_model: false,
            stop_ids: [&config, &generation]
                .into_iter()
                .flat_map(stop_ids)
                .collect(),
            quantisation,
            config,
            generation_config: generation,
            tensors,
            unindexed_mtp: None,
            model: None,
            token_map: token_map.transpose()?.unwrap_or_default(),
            tokenizer_file: TOKENIZERS
                .into_iter()
                .find(|name| source.size(name).is_some()),
            vocabulary: keep(&mut defects, vocabulary).flatten().map(Arc::new),
            chat: keep(&mut defects, reader.chat()).unwrap_or_default(),
            card: keep(&mut defects, reader.card()).unwrap_or_default(),
            files: reader.files.clone(),
            marked_files: reader.marked_files(),
            has_mask_embedding: source.size(MASK_EMBEDDING).is_some(),
            defects,
        };
        let mut checkpoint = checkpoint.described();
        if let (Some(model), Some(tensors)) = (&checkpoint.model, &checkpoint.tensors) {
            checkpoint.unindexed_mtp = reader.unindexed_mtp(model, tensors)?;
        }
        Ok(checkpoint)
    }

    /// Works out `model` from the config and the tensors as they now stand.
    pub fn described(self) -> Self {
        self.described_as(None)
    }

    fn described_as(mut self, class: Option<Class>) -> Self {
        let can_tell = |config: &&Section| {
            self.tensors.is_some() || self.side == Side::Target || dialect::is_bundle(config)
        };
        let config = self.config.as_ref().filter(can_tell);
        let model = config.map(|config| dialect::describe(&self, config, class));
        self.model = keep(&mut self.defects, model.transpose()).flatten();
        self
    }

    /// The MTP layer inside a whole model, as a draft in its own right.
    pub fn into_mtp(mut self) -> Self {
        self.is_inside_a_model = true;
        let owner = std::mem::replace(&mut self.side, Side::Draft);
        if let Some(unindexed) = &self.unindexed_mtp {
            self.tensors = Some(unindexed.all.clone());
        }
        let (Some(model), Some(tensors)) = (self.model.take(), &mut self.tensors) else {
            return self;
        };
        let Some(mtp) = keep(&mut self.defects, mtp::inside(owner, &model, tensors)) else {
            return self;
        };
        // Further modules repeat the first, and most engines run that one alone.
        let (layers, first) = (format!("{}layers.", mtp.prefix), mtp.layer_prefix());
        tensors.by_name.retain(|name, _| {
            name.starts_with(&first)
                || (name.starts_with(&mtp.prefix) && !name.starts_with(&layers))
        });
        self.described_as(Some(Class::Mtp(mtp)))
    }

    /// Whether an engine opens this file of a draft, whose tokenizer it never uses.
    pub fn is_read_of_a_draft(name: &str) -> bool {
        name == CONFIG || shards::is_index(name) || SIDE_FILES.iter().any(|(file, _)| *file == name)
    }

    /// The class that an engine will look for.
    pub fn architecture(&self) -> Option<&str> {
        self.config.as_ref()?.get("architectures")?.get(0)?.as_str()
    }

    /// The tokenizer files, chat template, configs and card: what a record keeps a copy of.
    pub fn artifacts(&self) -> impl Iterator<Item = (&String, &Arc<[u8]>)> {
        (self.files.iter()).filter(|(name, _)| !shards::is_index(name))
    }
}

fn without_config(side: Side, source: &Source) -> Finding {
    let is_other_format = |name: &&str| *name == "params.json" || name.ends_with(".gguf");
    match source.top_level_names().find(is_other_format) {
        Some(file) => unknown_layout(side, &format!("it has {file} in place of a {CONFIG}")),
        None => Finding::new(
            Code::MissingFile,
            format!("the {side}, {}, has no {CONFIG}", source.origin),
            "name the repository or folder that holds the model's config and weights",
        ),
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
    let id = |value: &Value| u32::try_from(json::whole_number(value)?).ok();
    ids.iter().filter_map(id).collect()
}

fn damaged(side: Side, file: &str, cause: &str) -> Finding {
    Finding::new(
        Code::Damaged,
        format!("the {side}'s {file} is damaged: {cause}"),
        "get the file again from where it was made or published",
    )
}

/// It may be sound, but it is beyond what is read here.
fn too_large(side: Side, limit: Limit) -> Finding {
    Finding::new(
        Code::UnreadFormat,
        format!("the {side} is not read: {}", limit.refusal()),
        "that is far more than a real model has; make sure that these are its files",
    )
}

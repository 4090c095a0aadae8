//! Reads one side of a pair into a `Checkpoint`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::block::Dflash;
use super::card::Card;
use super::claim::{Claim, Witness};
use super::container::gguf::{self, Gguf};
use super::container::{self, Headers, Shards};
use super::dialect::{self, Class, mtp, unknown_layout};
use super::encoding::marked_files;
use super::fault::{Fault, too_large};
use super::file_names::{
    CARD, CONFIG, GENERATION_CONFIG, MASK_EMBEDDING, TOKENIZER, TOKENIZERS, is_index,
};
use super::format::Formats;
use super::json::{self, Section};
use super::mask_embedding::MaskEmbedding;
use super::model::{Kind, Model};
use super::quantisation::{MODELSLIM_FILE, Quantisation, SIDE_FILES};
use super::reader::Reader;
use super::template::{self, Chat};
use super::tensors::Tensors;
use super::token_map::{D2T, T2D, TokenMap};
use super::unindexed::Unindexed;
use super::vocabulary::Vocabulary;
use crate::error::{Error, Result};
use crate::finding::{Code, Finding, Side};
use crate::pair::{RepoId, is_gguf};
use crate::source::{Origin, Source};
use crate::support::limits::PATTERNS;
use crate::support::threads;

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
    /// Present if its config and tokenizer come from a GGUF, and are no files.
    pub gguf: Option<Gguf>,
    pub has_mask_embedding: bool,
    /// What that file holds, for a block draft, if it can be read.
    pub mask_embedding: Option<MaskEmbedding>,
    pub config: Option<Section>,
    pub generation_config: Option<Section>,
    pub quantisation: Option<Quantisation>,
    pub tensors: Option<Tensors>,
    pub unindexed_mtp: Option<Unindexed>,
    /// Whether the index leaves out a shard of its own series that is there.
    pub has_an_unlisted_shard: bool,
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
            container::index(source),
        ];
        let side_files = SIDE_FILES.map(|(name, _)| name);
        let names = [&names[..], &template::FILES, &side_files].concat();
        // The headers come in the same round trips as the small files.
        let (headers, reader) = threads::both(
            || Headers::prefetch(side, source),
            || Reader::new(side, source, &names),
        );
        let mut reader = reader?;
        let files = reader.files.clone();
        let mut defects = marked_files(&reader);
        let converted = source.gguf_parts().map(|parts| of_gguf(&mut reader, parts));
        let (gguf, converted) = converted.unzip();
        let shards = Shards {
            reader: &reader,
            headers,
        };

        let config = keep(&mut defects, reader.json(CONFIG)).flatten();
        if source.size(CONFIG).is_none() && gguf.is_none() {
            source.confirm_absent(CONFIG)?;
            let unfinished = reader.unfinished(|name| name == CONFIG);
            defects.push(unfinished.unwrap_or_else(|| without_config(side, source)));
        }
        let mut tensors = match converted.unwrap_or_else(|| shards.tensors()) {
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
        let token_map = tensors
            .as_ref()
            .map(|tensors| TokenMap::read(source, tensors));
        let vocabulary = reader
            .text(TOKENIZER)
            .and_then(|t| t.map(Vocabulary::parse).transpose());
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

        let card = keep(&mut defects, reader.card()).unwrap_or_default();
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
            has_an_unlisted_shard: tensors
                .as_ref()
                .is_some_and(|t| has_an_unlisted_shard(source, t)),
            tensors,
            unindexed_mtp: None,
            model: None,
            token_map: token_map.transpose()?.unwrap_or_default(),
            tokenizer_file: TOKENIZERS
                .into_iter()
                .find(|name| source.size(name).is_some() || reader.files.contains_key(*name)),
            vocabulary: keep(&mut defects, vocabulary).flatten().map(Arc::new),
            chat: keep(&mut defects, reader.chat()).unwrap_or_default(),
            card: with_what_it_states(side, card, gguf.as_ref()),
            files,
            gguf,
            has_mask_embedding: source.size(MASK_EMBEDDING).is_some(),
            mask_embedding: None,
            defects,
        };
        let mut checkpoint = checkpoint.described();
        if let (Some(model), Some(tensors)) = (&checkpoint.model, &checkpoint.tensors) {
            checkpoint.unindexed_mtp = Unindexed::find(&shards, model, tensors)?;
            if checkpoint.has_mask_embedding && model.dflash().is_some() {
                checkpoint.mask_embedding = MaskEmbedding::read(side, source, model.hidden)?;
            }
        }
        Ok(checkpoint)
    }

    /// The tensors of its weight files, whatever an index says.
    pub fn loose_tensors(side: Side, source: &Source) -> Result<Tensors> {
        let shards = Shards {
            reader: &Reader::new(side, source, &[])?,
            headers: Headers::prefetch(side, source),
        };
        shards.tensors_by(None).map_err(|fault| match fault {
            Fault::Checkpoint(defect) => Error::unproven(defect.message).help(defect.help),
            Fault::Environment(error) => error,
        })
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
        let files = config.map(|config| dialect::Files {
            side: self.side,
            config,
            generation_config: self.generation_config.as_ref(),
            architecture: self.architecture(),
            tensors: self.tensors.as_ref(),
            quantisation: self.quantisation.as_ref(),
        });
        let model = files.map(|files| dialect::describe(files, class));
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
        let modules = mtp.loaded(&model.sizes);
        let is_kept = |name: &str| modules.iter().any(|module| module.holds(name));
        tensors.by_name.retain(|name, _| is_kept(name));
        self.described_as(Some(Class::Mtp(mtp)))
    }

    /// Whether a whole model says that it holds a DSpark draft, or has a part of one.
    pub fn holds_dspark(&self) -> bool {
        let mut names = self.tensors.iter().flat_map(|all| all.by_name.keys());
        let whole = self.model.as_ref().filter(|model| !model.is_head());
        whole.is_some_and(|model| {
            model.sizes.keys().any(|key| key.starts_with("dspark_"))
                || names.any(|name| name.contains("markov_"))
        })
    }

    /// The DSpark draft inside a whole model, as a draft in its own right.
    pub fn into_dspark(mut self) -> Self {
        self.is_inside_a_model = true;
        self.side = Side::Draft;
        let family = self
            .model
            .take()
            .map(|model| model.family)
            .unwrap_or_default();
        if !family.starts_with("deepseek_v4") {
            let reason = format!("it is a DSpark draft inside a model of the family `{family}`");
            self.defects.push(unknown_layout(Side::Draft, &reason));
            return self;
        }
        if let Some(tensors) = &mut self.tensors {
            tensors
                .by_name
                .retain(|name, _| name.starts_with(Dflash::STAGES));
        }
        self.described_as(Some(Class::Dflash))
    }

    pub fn formats(&self) -> Option<Formats<'_>> {
        Some(Formats {
            tensors: self.tensors.as_ref()?,
            packings: self.quantisation.as_ref().map(Quantisation::packings),
        })
    }

    /// The class that an engine will look for.
    pub fn architecture(&self) -> Option<&str> {
        self.config.as_ref()?.get("architectures")?.get(0)?.as_str()
    }

    /// The target that a config in the speculators format names.
    pub fn verifier(&self) -> Option<Claim> {
        let verifier = self
            .config
            .as_ref()?
            .section("speculators_config")?
            .section("verifier")?;
        let label = verifier.label("name_or_path", "named here");
        Some(Claim::new(
            verifier.text("name_or_path")?,
            Witness::File(CONFIG.to_owned()),
            label,
        ))
    }

    /// Whether its files say that it is a quantisation or a conversion of some model.
    pub fn is_in_another_precision(&self) -> bool {
        self.quantisation.is_some() || self.gguf.is_some()
    }

    pub fn is_compiled(&self) -> bool {
        matches!(
            self.model.as_ref().map(|model| &model.kind),
            Some(Kind::Compiled(_))
        )
    }

    /// The tokenizer files, chat template, configs and card: what a record keeps a copy of.
    pub fn artifacts(&self) -> impl Iterator<Item = (&String, &Arc<[u8]>)> {
        self.files.iter().filter(|(name, _)| !is_index(name))
    }
}

/// Gives `reader` the files that the metadata amounts to.
fn of_gguf(reader: &mut Reader, parts: &[String]) -> (Gguf, std::result::Result<Tensors, Fault>) {
    match gguf::read(reader, parts) {
        Ok(converted) => {
            for (name, value) in converted.files {
                let text = format!("{value:#}").into_bytes();
                reader.files.insert(name.to_owned(), text.into());
            }
            let unknown = |reason: String| unknown_layout(reader.side, &reason).into();
            (converted.gguf, converted.tensors.map_err(unknown))
        }
        Err(fault) => {
            let file = parts[0].clone();
            (
                Gguf {
                    file,
                    ..Gguf::default()
                },
                Err(fault),
            )
        }
    }
}

/// A GGUF is a quantisation of its source, and its base models are those of its source's card. So a
/// draft's are its targets, and a target's are only its parents.
fn with_what_it_states(side: Side, mut card: Card, gguf: Option<&Gguf>) -> Card {
    let Some(gguf) = gguf else { return card };
    let claim = |name: &String| Claim::new(name, Witness::File(gguf.file.clone()), None);
    if let Some(source) = gguf.source.as_ref().filter(|_| card.base_models.is_empty()) {
        card.base_models.push(claim(source));
        card.relation = Some("quantized".to_owned());
    }
    if card.base_models.is_empty() {
        card.relation = Some("finetune".to_owned());
    }
    if side == Side::Draft || card.base_models.is_empty() {
        card.base_models.extend(gguf.base_models.iter().map(claim));
    }
    card.licence = card.licence.take().or(gguf.licence.clone());
    card
}

fn without_config(side: Side, source: &Source) -> Finding {
    let is_other_format = |name: &&str| *name == "params.json" || is_gguf(name);
    match source.top_level_names().find(is_other_format) {
        Some(file) => {
            let mut finding =
                unknown_layout(side, &format!("it has {file} in place of a {CONFIG}"));
            if is_gguf(file) {
                finding.help =
                    "name the file: FOLDER/NAME.gguf, or OWNER/REPO:NAME.gguf".to_owned();
            }
            finding
        }
        None => Finding::new(
            Code::MissingFile,
            format!("the {side}, {}, has no {CONFIG}", source.origin),
            "name the repository or folder that holds the model's config and weights",
        ),
    }
}

fn has_an_unlisted_shard(source: &Source, tensors: &Tensors) -> bool {
    let listed = BTreeSet::from_iter(tensors.files());
    let series = listed
        .first()
        .and_then(|file| Some(&file[file.rfind("-of-")?..]));
    let mut names = source.top_level_names();
    series.is_some_and(|series| names.any(|name| name.ends_with(series) && !listed.contains(name)))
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

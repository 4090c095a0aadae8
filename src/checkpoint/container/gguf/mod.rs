//! A GGUF model, as the config, the tokenizer and the tensors that it was converted from. No family
//! or rule then needs to know of GGUF.

mod architectures;
pub mod header;
mod keys;
mod names;
mod tokenizer;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use self::architectures::{ARCHITECTURES, Facts, llama3_scaling};
use self::header::{Entry, Flaw, Header, Metadata};
use self::keys::Keys;
use self::names::Names;
pub use self::tokenizer::GgufVocabulary;
use self::tokenizer::Tokenizer;
use crate::checkpoint::conversion::Conversion;
use crate::checkpoint::dtype::Dtype;
use crate::checkpoint::fault::{Fault, damaged, too_large};
use crate::checkpoint::file_names::{CONFIG, TOKENIZER};
use crate::checkpoint::reader::Reader;
use crate::checkpoint::template;
use crate::checkpoint::tensors::{Listing, TensorInfo, Tensors};
use crate::finding::{Code, Finding};
use crate::support::limits::{SHARDS, TENSORS};
use crate::support::text::some_of;

const ROPE_DIVISORS: &str = "rope_freqs.weight";
const MOST_ROPE_BYTES: u64 = 1 << 16;
/// Each may name the repository that the file was converted from.
const SOURCES: [&str; 3] = [
    "general.source.repo_url",
    "general.source.url",
    "general.source.huggingface.repository",
];

/// What a checkpoint keeps of being a GGUF.
#[derive(Clone, Debug, Default)]
pub struct Gguf {
    /// The first, if it is split.
    pub file: String,
    /// False if its header is damaged, and nothing more is known.
    pub is_read: bool,
    pub is_named_by_a_later_part: bool,
    pub architecture: String,
    pub tensor_bytes: u64,
    /// The type of blocks that takes the most bytes, if it has any.
    pub quantisation: Option<&'static str>,
    /// Only of a BPE tokenizer, as is the next.
    pub pre_tokenizer: Option<String>,
    pub lacks_merges: bool,
    /// A file with only an MTP layer has none.
    pub has_first_layer: bool,
    pub has_mtp: bool,
    pub has_mtp_in_its_first_part: bool,
    pub has_a_markov_head: bool,
    pub has_a_projector_beside_it: bool,
    pub vocabulary: Option<Arc<GgufVocabulary>>,
    /// Why a text cannot be encoded, though the vocabulary is known.
    pub tokenizer_fault: Option<String>,
    /// What it says it was converted from, and what that model was made from.
    pub source: Option<String>,
    pub base_models: Vec<String>,
    pub licence: Option<String>,
}

impl Gguf {
    /// Such as Gemma 4's, which is run as an MTP layer.
    pub fn is_an_assistant(&self) -> bool {
        self.architecture.ends_with("-assistant")
    }
}

/// All that its headers tell.
pub struct Converted {
    pub gguf: Gguf,
    /// By the names that they would have on the hub.
    pub files: BTreeMap<&'static str, Value>,
    /// The error says why the model is beyond what is read.
    pub tensors: Result<Tensors, String>,
}

pub fn read(reader: &Reader, parts: &[String]) -> Result<Converted, Fault> {
    let (metadata, listing) = headers(reader, parts)?;
    let text = |key: &str| Some(metadata.get(key)?.as_str()?.to_owned());
    let base_model = |number| text(&format!("general.base_model.{number}.repo_url"));
    let tokenizer = Tokenizer::of(&metadata);
    let mtp = listing
        .iter()
        .rfind(|(name, _)| name.ends_with(".nextn.eh_proj.weight"));
    let is_bpe = text("tokenizer.ggml.model").as_deref() == Some("gpt2");
    let gguf = Gguf {
        file: parts[0].clone(),
        is_read: true,
        is_named_by_a_later_part: reader.source.is_named_by_a_later_part,
        tensor_bytes: listing
            .iter()
            .map(|(_, info)| info.size())
            .fold(0, u64::saturating_add),
        architecture: text("general.architecture").unwrap_or_default(),
        quantisation: main_block_type(&listing),
        pre_tokenizer: text("tokenizer.ggml.pre").filter(|_| is_bpe),
        lacks_merges: is_bpe && !metadata.contains_key("tokenizer.ggml.merges"),
        has_first_layer: listing.iter().any(|(name, _)| name.starts_with("blk.0.")),
        has_mtp: mtp.is_some(),
        has_mtp_in_its_first_part: mtp.is_some_and(|(_, info)| info.shard == 0),
        has_a_markov_head: listing.iter().any(|(name, _)| name == "markov_w1.weight"),
        has_a_projector_beside_it: reader.source.has_a_projector,
        vocabulary: tokenizer.as_ref().map(|own| own.vocabulary().into()),
        tokenizer_fault: tokenizer.as_ref().and_then(|own| own.splits().err()),
        source: SOURCES.into_iter().find_map(text),
        base_models: (0..16).map_while(base_model).collect(),
        licence: text("general.license.name").or(text("general.license")),
    };
    let mut files = BTreeMap::new();
    if let Some(own) = &tokenizer {
        files.extend([(TOKENIZER, own.file()), (template::CONFIG, own.config())]);
    }

    let (divisors, listing): (Listing, Listing) = listing
        .into_iter()
        .partition(|(name, _)| name == ROPE_DIVISORS);
    let divisors = divisors
        .first()
        .map(|(_, info)| floats(reader, parts, info))
        .transpose()?;
    let mut tensors = Tensors {
        shards: parts.iter().map(|file| reader.listing_of(file)).collect(),
        by_name: BTreeMap::new(),
    };
    let tokenizer = tokenizer.ok_or("it has no vocabulary".to_owned());
    let config = tokenizer.and_then(|own| config(&metadata, &own, listing, divisors, &mut tensors));
    let tensors = config.map(|config| {
        files.insert(CONFIG, config);
        tensors
    });
    Ok(Converted {
        gguf,
        files,
        tensors,
    })
}

fn main_block_type(listing: &Listing) -> Option<&'static str> {
    let mut bytes: BTreeMap<&str, u64> = BTreeMap::new();
    for (_, info) in listing {
        if let Dtype::Blocks(blocks) = info.dtype {
            let sum = bytes.entry(blocks.name).or_default();
            *sum = sum.saturating_add(info.size());
        }
    }
    Some(bytes.into_iter().max_by_key(|(_, sum)| *sum)?.0)
}

/// The first part's metadata, and the tensors of all under their own names.
fn headers(reader: &Reader, parts: &[String]) -> Result<(Metadata, Listing), Fault> {
    let Reader { side, source, .. } = *reader;
    if !SHARDS.allows(parts.len()) {
        return Err(too_large(side, SHARDS).into());
    }
    if let Some(absent) = parts.iter().find(|file| source.size(file).is_none()) {
        source.confirm_absent(absent)?;
        let message = format!(
            "the {side} is split into {} files, and has no {absent}",
            parts.len()
        );
        return Err(Finding::new(
            Code::MissingFile,
            message,
            "finish the download or the upload",
        )
        .into());
    }
    reader.require_finished(parts)?;

    let mut first = None;
    let mut all = BTreeMap::new();
    // One after another, so that the limits of one header also bound the memory.
    for (shard, file) in parts.iter().enumerate() {
        let size = source.size(file).unwrap_or(0);
        let header = Header::read(size, &|range| source.read_range(file, range));
        let Header { metadata, tensors } = header.map_err(|flaw| match flaw {
            Flaw::Damaged(cause) => damaged(side, file, &cause).into(),
            Flaw::Environment(error) => Fault::Environment(error),
            Flaw::Unread(cause) => {
                let message = format!("the {side}'s {file} is not read: {cause}");
                Finding::new(
                    Code::UnreadFormat,
                    message,
                    "measure this pair on its engine",
                )
                .into()
            }
        })?;
        let stated = |key, usual| metadata.get(key).and_then(Value::as_u64).unwrap_or(usual);
        let (number, count) = (stated("split.no", 0), stated("split.count", 1).max(1));
        if [number, count] != [shard as u64, parts.len() as u64] {
            let cause = format!(
                "it is part {} of {count}, and its name says otherwise",
                number.saturating_add(1)
            );
            return Err(damaged(side, file, &cause).into());
        }
        for Entry {
            name,
            dtype,
            shape,
            bytes,
        } in tensors
        {
            let info = TensorInfo {
                dtype,
                shape,
                shard,
                bytes,
                conversion: Conversion::NONE,
            };
            if all.insert(name.clone(), info).is_some() {
                return Err(damaged(side, file, &format!("`{name}` is there twice")).into());
            }
        }
        if !TENSORS.allows(all.len()) {
            return Err(too_large(side, TENSORS).into());
        }
        first.get_or_insert(metadata);
    }
    Ok((first.unwrap_or_default(), all.into_iter().collect()))
}

/// Of a small tensor in `f32`. Any other gives one NaN.
fn floats(reader: &Reader, parts: &[String], info: &TensorInfo) -> Result<Vec<f32>, Fault> {
    if info.dtype != Dtype::F32 || info.size() > MOST_ROPE_BYTES {
        return Ok(vec![f32::NAN]);
    }
    let bytes = reader
        .source
        .read_range(&parts[info.shard], info.bytes.clone())?;
    Ok(bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_le_bytes)
        .collect())
}

/// Puts `listing` in `tensors` under the hub's names. The error says why the model is not read.
fn config(
    metadata: &Metadata,
    tokenizer: &Tokenizer,
    listing: Listing,
    rope_divisors: Option<Vec<f32>>,
    tensors: &mut Tensors,
) -> Result<Value, String> {
    let name = metadata
        .get("general.architecture")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let architecture = ARCHITECTURES.iter().find(|own| own.name == name);
    let architecture =
        architecture.ok_or(format!("it is a GGUF of the architecture `{name:.40}`"))?;
    let keys = &Keys::new(metadata, name);
    let names = Names { architecture, keys };
    for (name, info) in listing {
        for (ours, info) in names.convert(&name, info)? {
            if tensors.by_name.insert(ours, info).is_some() {
                return Err(format!(
                    "it has `{name}` beside a tensor of the same meaning"
                ));
            }
        }
        TENSORS.check(tensors.by_name.len())?;
    }
    names::keep_only_the_mtp_layer(tensors);
    let vocab = tokenizer.tokens.len();
    let mut config = architecture.config(&Facts {
        keys,
        tensors,
        vocab,
    })?;
    config.insert("eos_token_id".to_owned(), tokenizer.stop_ids().into());
    if let Some(divisors) = rope_divisors {
        let base = config
            .get("rope_theta")
            .and_then(Value::as_f64)
            .unwrap_or(10_000.0);
        let stated = config.insert("rope_scaling".to_owned(), llama3_scaling(&divisors, base)?);
        if stated.is_some_and(|stated| !stated.is_null()) {
            return Err("it scales RoPE in two ways".to_owned());
        }
    }
    match &keys.unread()[..] {
        [] => Ok(config.into()),
        unread => Err(format!(
            "it has {}, whose effect is not known",
            some_of(unread)
        )),
    }
}

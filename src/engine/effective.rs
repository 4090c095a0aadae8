//! What a release will really use, as reports and records hold it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Checkpoint, Model, Section};
use crate::finding::Side;
use crate::pair::TreeShape;

/// The settings that the engine's release works out from the flags and the files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Effective {
    /// The release whose rules were applied.
    pub release: String,
    /// In the engine's own spelling.
    pub method: String,
    /// SGLang's speculative worker or vLLM's model runner: `V1` or `V2`.
    pub worker: String,
    /// Null where the flags give no tree that the engine can start with.
    pub tree: Option<TreeShape>,
    /// The target layers whose inputs it captures.
    pub taps: Vec<i64>,
    pub dtype: BySide<String>,
    /// Null where no config gives one.
    pub context_length: Option<usize>,
    pub quantisation: BySide<Option<String>>,
    /// Null for a folder.
    pub revision: BySide<Option<String>>,
    /// Whose embedding the draft reads.
    pub embedding: Side,
    /// Whose output head the draft writes through.
    pub head: Side,
    /// `target`, or what a flag names in its place.
    pub tokenizer: String,
}

/// A setting that each side has for itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BySide<T> {
    pub target: T,
    pub draft: T,
}

/// The dtype that a model runs in: the flag's, else its config's, with float32 made 16-bit.
pub fn dtype(
    flag: Option<&str>,
    checkpoint: &Checkpoint,
    model: &Model,
    for_float32: &str,
) -> String {
    let stated = stated_dtype(checkpoint);
    match (flag.filter(|flag| *flag != "auto"), stated.as_deref()) {
        (Some(flag), _) => dtype_in_full(flag),
        (None, Some("float32") | None) if model.family.starts_with("gemma") => "bfloat16",
        (None, Some("float32") | None) => for_float32,
        (None, Some(stated)) => stated.trim_start_matches("torch."),
    }
    .to_owned()
}

/// That of the language model's own section, or else the one at the root of the config.
pub fn stated_dtype(checkpoint: &Checkpoint) -> Option<String> {
    let nested = checkpoint.model.as_ref().map(|model| &model.sizes);
    let sections = [nested, checkpoint.config.as_ref()];
    let stated = |s: &Section| s.text("dtype").or(s.text("torch_dtype")).map(str::to_owned);
    sections.into_iter().flatten().find_map(stated)
}

pub fn dtype_in_full(flag: &str) -> &str {
    match flag {
        "half" => "float16",
        "float" => "float32",
        other => other,
    }
}

/// What an engine captures of these ids: each once, ascending, and none beyond `highest`.
pub fn captured(mut taps: Vec<i64>, highest: i64) -> Vec<i64> {
    taps.retain(|tap| (0..=highest).contains(tap));
    taps.sort_unstable();
    taps.dedup();
    taps
}

pub fn side_if(is_the_drafts: bool) -> Side {
    if is_the_drafts {
        Side::Draft
    } else {
        Side::Target
    }
}

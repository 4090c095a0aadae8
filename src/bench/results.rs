//! What a benchmark measured, as reports and records hold it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Figure;
use super::adaptive::Adaptive;
use super::hardware::Hardware;
use crate::pair::TreeShape;
use crate::trial::PromptSummary;
use crate::trial::live::ServerSummary;
use crate::trial::sketch::Sketch;

/// The pair against the plain target. Intervals are 95%, and count each distinct prompt once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Benchmark {
    pub recommendation: Recommendation,
    pub reason: String,
    pub conditions: Conditions,
    /// One for each concurrency, ascending.
    pub levels: Vec<Level>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adaptive: Option<Adaptive>,
    #[serde(skip)]
    pub sketch: Option<Sketch>,
}

/// Whether to speculate on the workload that was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Recommendation {
    Enable,
    Disable,
    NoDifference,
}

/// The hardware, settings and workload to which the figures are tied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conditions {
    /// `embedded`, or `live` for a running engine.
    pub runtime: String,
    /// Null for a live engine, which does not say.
    pub hardware: Option<Hardware>,
    /// The hardware in the operator's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stated_hardware: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<ServerSummary>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<ServerSummary>,
    /// Whether a server was seen to serve someone else while it was timed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub other_traffic: bool,
    /// Whether a server said that it took part of a timed prompt from its prefix cache.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cached_prompts: bool,
    /// How the target's weights are stored, on the embedded runtime.
    pub dtype: Option<String>,
    /// Null where the plain target is compared with itself.
    pub tree: Option<TreeShape>,
    pub prompt_set: PromptSummary,
    /// Prompts that were chosen, and left out because the target has no room for them.
    pub prompts_too_long: usize,
    /// The concurrencies at which prompts were repeated to fill the waves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prompts_repeated_at: Vec<usize>,
    pub mean_prompt_tokens: usize,
    pub max_new_tokens: usize,
    pub sampling: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thinking: Option<bool>,
    /// How often each wave was timed, after one to warm up.
    pub repeats: usize,
}

/// The comparison at one concurrency.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Level {
    /// Requests that start together as one wave.
    pub concurrency: usize,
    pub waves: usize,
    pub outputs: Outputs,
    pub plain: Figures,
    pub pair: Figures,
    /// The plain target's time over the pair's, for output of the same length.
    pub speedup: Figure,
    pub recommendation: Recommendation,
    pub categories: Vec<Category>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_selection: Option<RowSelection>,
}

/// How the outputs compare with the plain target's, in numbers of prompts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outputs {
    pub compared: usize,
    /// Where these are not 0, decoding times are scaled to the plain target's length.
    pub unequal_lengths: usize,
    /// Other tokens or another length.
    pub different: usize,
    /// Outputs that end by repeating themselves, which flatters a draft.
    pub looping: usize,
}

/// What one way of decoding gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Figures {
    /// Output tokens of all the requests together, over the whole time.
    pub tokens_per_second: Figure,
    /// From a request's arrival to its last token.
    pub latency_ms: Figure,
    pub first_token_ms: Figure,
    /// In one pass over the prompts.
    pub output_tokens: usize,
    /// Tokens emitted per verify step. Null with no draft, or no counters.
    pub acceptance_length: Option<Figure>,
    /// Tokens drafted per verify step.
    pub drafted_per_step: Option<f64>,
    /// For each depth from 1, the share of verify steps that accepted a token there.
    pub rate_by_depth: Vec<f64>,
    /// Null for a live engine.
    pub peak_memory: Option<Memory>,
    /// Null for a live engine.
    pub phases_ms: Option<Phases>,
}

/// The peak, in bytes, is the sum of the two.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Memory {
    pub weights: u64,
    /// Caches and scratch, on the wave with the longest prompts.
    pub working: u64,
}

/// Where the time of a mean wave goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Phases {
    /// The target's pass over the prompts.
    pub prefill: f64,
    /// Choosing a length, under an adaptive policy.
    pub policy: f64,
    /// The draft's steps after the first.
    pub draft: f64,
    pub tree_build: f64,
    /// The target's passes after the prefill. With no draft, its decoding.
    pub verify: f64,
    /// The draft reading the prompt and what was accepted, and scoring its first guess.
    pub draft_extend: f64,
    pub other: f64,
}

/// The prompts of one category. A single one gives no intervals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Category {
    pub name: String,
    pub prompts: usize,
    pub plain: RequestFigures,
    pub pair: RequestFigures,
    pub speedup: Option<Figure>,
}

/// What a request sees. The acceptance length is null with no draft, or no counters by request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestFigures {
    pub tokens_per_second: Option<Figure>,
    pub latency_ms: Option<Figure>,
    pub first_token_ms: Option<Figure>,
    pub acceptance_length: Option<Figure>,
}

/// What is saved by sending only each request's last row through the draft's output head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RowSelection {
    /// Draft-extend time of a mean wave, with rows selected.
    pub selected_ms: f64,
    pub every_row_ms: f64,
    pub saved_ms: Figure,
    /// Of peak working memory.
    pub saved_bytes: i64,
    /// Whether the tokens and each step's acceptance were the same.
    pub identical_output: bool,
}

/// One row of a table of ways to decode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub name: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub outputs: Outputs,
    /// Against the plain target.
    pub speedup: Figure,
    /// Against the pair's own tree in a sweep, and the best fixed length among policies.
    pub against_reference: Figure,
}

impl Benchmark {
    /// Without generated text or a path of this machine.
    pub fn as_recorded(&self) -> Self {
        let mut recorded = Self {
            sketch: None,
            ..self.clone()
        };
        if let Some(adaptive) = &mut recorded.adaptive {
            adaptive.predictor.file = None;
        }
        recorded
    }
}

impl Phases {
    pub fn in_order(self) -> [f64; 7] {
        [
            self.prefill,
            self.policy,
            self.draft,
            self.tree_build,
            self.verify,
            self.draft_extend,
            self.other,
        ]
    }
}

impl fmt::Display for Recommendation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Enable => "enable",
            Self::Disable => "disable for this workload",
            Self::NoDifference => "no difference beyond noise",
        })
    }
}

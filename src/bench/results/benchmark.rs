//! The pair against the plain target.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::adaptive::Adaptive;
use super::figures::{Figures, Outputs};
use crate::bench::hardware::Hardware;
use crate::bench::interval::Figure;
use crate::pair::TreeShape;
use crate::trial::PromptSummary;
use crate::trial::ServerSummary;
use crate::trial::TreeView;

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
    pub tree_view: Option<TreeView>,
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
    /// The concurrencies at which prompts were repeated to fill the batches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prompts_repeated_at: Vec<usize>,
    pub mean_prompt_tokens: usize,
    pub max_new_tokens: usize,
    pub sampling: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thinking: Option<bool>,
    /// How often each batch was timed, after one to warm up.
    pub repeats: usize,
}

/// The comparison at one concurrency.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Level {
    /// Requests that start together as one batch.
    pub concurrency: usize,
    #[serde(rename = "waves")]
    pub batches: usize,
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
    /// Draft-extend time of a mean batch, with rows selected.
    pub selected_ms: f64,
    pub every_row_ms: f64,
    pub saved_ms: Figure,
    /// Of peak working memory.
    pub saved_bytes: i64,
    /// Whether the tokens and each step's acceptance were the same.
    pub identical_output: bool,
}

impl Benchmark {
    /// Without generated text or a path of this machine.
    pub fn as_recorded(&self) -> Self {
        let mut recorded = Self {
            tree_view: None,
            ..self.clone()
        };
        if let Some(adaptive) = &mut recorded.adaptive {
            adaptive.predictor.file = None;
        }
        recorded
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

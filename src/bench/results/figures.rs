//! What one variant gave.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bench::interval::Figure;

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
    /// Caches and scratch, on the batch with the longest prompts.
    pub working: u64,
}

/// Where the time of a mean batch goes.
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

//! What a probe measured.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::pair::TreeShape;
use crate::trial::prompts::PromptSummary;
use crate::trial::statistics::{Estimate, Tally};

/// The target read fixed transcripts, one layer at a time, and wrote nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Probe {
    /// Why this was a probe.
    pub reason: String,
    /// Whether weights were read from the hub in parts, which no digest covers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub streamed: bool,
    pub transcripts: PromptSummary,
    /// Tokens of the answers, at each of which the draft guessed.
    pub positions: usize,
    /// The share of first guesses that were the target's own next token. Absent with too little text.
    pub agreement: Option<Estimate>,
    /// The same for each depth from 1, with the draft given the text's tokens on the way.
    pub agreement_by_depth: Vec<f64>,
    /// The lowest agreement that passes.
    pub floor: f64,
    /// What the pair's tree would reach in greedy decoding. Absent with too little text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acceptance_length: Option<Estimate>,
    /// The share of the answers' tokens that are the target's own greedy choice. The acceptance
    /// lengths are exact if it is 1, and otherwise estimates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub greedy_share: Option<f64>,
    /// The same for other chains and trees that the engine would serve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_trees: Vec<ProbedTree>,
    pub controls: Vec<ProbeControl>,
    pub prompts: Vec<ProbedText>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProbedTree {
    pub tree: TreeShape,
    pub acceptance_length: Estimate,
}

/// The probe of a pair that was broken on purpose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProbeControl {
    pub name: String,
    /// Whether the pair need not beat it, as an MTP layer that is right often enough need not beat
    /// `wrong-positions`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub advisory: bool,
    pub agreement: Estimate,
    pub agreement_by_depth: Vec<f64>,
    /// The pair's agreement less this one's, paired by transcript.
    pub difference: Estimate,
}

/// What one transcript gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProbedText {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    pub positions: usize,
    /// First guesses that were right.
    pub hits: usize,
}

impl Probe {
    pub fn is_exact(&self) -> bool {
        self.greedy_share == Some(1.0)
    }

    /// The acceptance length, marked if it is an estimate.
    pub fn length_in_words(&self) -> Option<String> {
        let about = if self.is_exact() { "" } else { "about " };
        Some(format!("{about}{}", self.acceptance_length?))
    }

    pub fn tallies(&self) -> Vec<Tally> {
        let tally = |text: &ProbedText| Tally {
            steps: text.positions,
            tokens: text.hits,
        };
        self.prompts.iter().map(tally).collect()
    }
}

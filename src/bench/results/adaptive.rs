//! What the comparison of draft length policies gave.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::figures::Entry;
use crate::bench::interval::Figure;
use crate::support::digest::Digest;
use crate::trial::Estimate;

/// Adaptive draft lengths on chains. Intervals are 95%, and count each distinct prompt once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Adaptive {
    pub conclusion: String,
    pub concurrency: usize,
    pub longest: usize,
    /// The plain target, each fixed length, each policy, and the oracle.
    pub rows: Vec<Entry>,
    /// The name of the fixed length that led the table.
    pub best_fixed: String,
    /// The name of the policy that led the table, the oracle aside.
    pub best_policy: String,
    /// The one against the other, on fresh runs.
    pub confirmation: Figure,
    pub predictor: Learned,
    pub monotonicity: Monotonicity,
}

/// How often one more verified token made the draft's chain end earlier in the text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Monotonicity {
    pub positions: usize,
    /// Those from which two or more tokens are accepted; from no other can it happen.
    pub at_risk: usize,
    pub failures: usize,
    /// Of those at risk, with its interval across prompts.
    pub share: Option<Estimate>,
}

/// The predictor, and how well it does on the measured prompts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "LengthPredictor")]
pub struct Learned {
    /// Of its file.
    pub digest: Digest,
    /// Where that is. A record leaves it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// False if a saved one was used.
    pub trained_now: bool,
    pub training_set: String,
    pub training_prompts: usize,
    pub training_positions: usize,
    /// Its mean loss over every position of the measured prompts.
    pub loss: f64,
    /// The least loss that one length for all those positions has.
    pub constant_loss: f64,
}

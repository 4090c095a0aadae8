//! What a trial ran and measured, as reports and records hold it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::statistics::{Estimate, Tally};
use crate::pair::ModeTable;
use crate::support::digest::Digest;

/// A run of the pair beside its controls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    /// `embedded`.
    pub runtime: String,
    /// `cpu`.
    pub device: String,
    /// The matrix kernel: `avx512`, `avx2` or `portable`.
    pub kernel: String,
    pub dtype: Dtypes,
    pub prompt_set: PromptSummary,
    pub max_new_tokens: usize,
    /// The lowest acceptance length that passes.
    pub floor: f64,
    /// Each way of decoding that was run. Any other was not.
    pub modes: Vec<Mode>,
    pub artifact_controls: Vec<ArtifactControl>,
}

/// Number formats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dtypes {
    /// How the target's weights are stored and read.
    pub target: String,
    pub draft: String,
    /// Of activations and sums.
    pub compute: String,
}

/// Which prompts were used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PromptSummary {
    pub name: String,
    pub digest: Digest,
    /// Distinct prompts.
    pub count: usize,
}

/// One way of decoding, and its results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mode {
    /// `greedy`.
    pub sampling: String,
    pub batch_size: usize,
    /// Tokens emitted per verify step, the target's own included. Absent with too little output.
    pub acceptance_length: Option<Estimate>,
    /// For each depth from 1, the share of verify steps that accepted a token there.
    pub rate_by_depth: Vec<f64>,
    pub controls: Vec<BehaviouralControl>,
    pub prompts: Vec<PromptResult>,
}

/// What one prompt gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PromptResult {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    pub output_tokens: usize,
    /// Of the output ids, as little-endian 32-bit integers.
    pub output_digest: Digest,
    /// Whether speculative output equalled plain greedy output.
    pub equals_plain: bool,
    /// The output token from which it only repeats itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loops_from: Option<usize>,
    /// The steps that count: those that end before any loop.
    #[serde(flatten)]
    pub counted: Tally,
}

/// The pair, broken on purpose in a way that only a run can show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BehaviouralControl {
    pub name: String,
    pub acceptance_length: Estimate,
    pub rate_by_depth: Vec<f64>,
    /// The pair's acceptance length less this one's, paired by prompt.
    pub difference: Estimate,
}

/// The pair's files, broken on purpose in a way that a rule must reject.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArtifactControl {
    pub name: String,
    /// The code that it must raise.
    pub expected: String,
    pub rejected: bool,
}

impl Trial {
    pub fn has_run(&self, wanted: &ModeTable) -> bool {
        let wanted = (wanted.sampling(), wanted.batch());
        (self.modes.iter()).any(|mode| (&mode.sampling, mode.batch_size) == (&wanted.0, wanted.1))
    }

    /// That of the first mode, which is greedy decoding of one prompt at a time.
    pub fn acceptance_length(&self) -> Option<Estimate> {
        self.modes.first()?.acceptance_length
    }

    /// Whether the same things were measured in the same way, whatever came of it.
    pub fn has_the_setup_of(&self, other: &Self) -> bool {
        fn setup(trial: &Trial) -> impl PartialEq {
            let modes = trial.modes.iter().map(|m| (&m.sampling, m.batch_size));
            let inputs = (&trial.prompt_set.digest, trial.max_new_tokens, trial.floor);
            let machine = (&trial.runtime, &trial.device, &trial.dtype);
            (inputs, machine, modes.collect::<Vec<_>>())
        }
        setup(self) == setup(other)
    }
}

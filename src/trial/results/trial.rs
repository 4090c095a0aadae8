//! What a trial ran and measured.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::diagnosis::Diagnosis;
use super::probe::Probe;
use super::server::ServerSummary;
use crate::pair::{ModeName, ModeTable};
use crate::support::digest::Digest;
use crate::trial::prompts::PromptSummary;
use crate::trial::statistics::{Estimate, Tally};
use crate::trial::tree_view::TreeView;
use crate::trial::weights::WeightCheck;

/// A run of the pair beside its controls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    /// `embedded`, or `live` for a running engine.
    pub runtime: String,
    /// Present if the trial was live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<ServerSummary>,
    /// The plain server with which a live trial's output was compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<ServerSummary>,
    /// `cpu` or `cuda`. A live trial has what its server reports, or `not reported`, here, for the
    /// kernel and for dtypes.
    pub device: String,
    /// The matrix kernel: `avx512`, `avx2`, `neon`, `portable` or `cublas`.
    pub kernel: String,
    /// The GPU's name and compute capability.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    pub dtype: Dtypes,
    pub prompt_set: PromptSummary,
    pub max_new_tokens: usize,
    /// The lowest acceptance length that passes in a greedy mode.
    pub floor: f64,
    /// Each way of decoding that was run. Any other was not, and a probe runs none.
    pub modes: Vec<Mode>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modes_not_run: Vec<ModeNotRun>,
    /// Present if this was a probe, and nothing was generated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,
    pub artifact_controls: Vec<ArtifactControl>,
    /// Absent for a live trial, which has no access to the weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weights: Option<WeightCheck>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Diagnosis>,
    #[serde(skip)]
    pub tree_view: Option<TreeView>,
}

/// A way of decoding that was asked for, and could not be run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModeNotRun {
    #[serde(flatten)]
    pub name: ModeName,
    pub reason: String,
}

/// Number formats.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dtypes {
    /// How the target's weights are stored and read.
    pub target: String,
    pub draft: String,
    /// Of activations and sums.
    pub compute: String,
    /// Present where the target or the draft is quantised. The embedded runtime quantises neither
    /// activations nor the KV cache, though an engine may.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activations_quantised: Option<bool>,
}

/// One way of decoding, and its results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mode {
    #[serde(flatten)]
    pub name: ModeName,
    /// The draft's position limit, where prompts or their output went beyond it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub beyond_draft_positions: Option<usize>,
    /// Tokens emitted per verify step, the target's own included. Absent with too little output.
    pub acceptance_length: Option<Estimate>,
    /// For each depth from 1, the share of verify steps that accepted a token there. Empty if a live
    /// server does not report it.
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
    /// Whether speculative output equalled plain greedy output. Absent if they were not compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub equals_plain: Option<bool>,
    /// The output token at which the two diverged, if the target's top two logits there were so close
    /// that an engine's rounding explains it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub near_tie_at: Option<usize>,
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
    /// Whether the pair need not beat it, as an MTP layer that is right often enough need not beat
    /// `wrong-positions`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub advisory: bool,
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
    /// One that has run nowhere yet.
    pub fn unmeasured(prompt_set: PromptSummary, max_new_tokens: usize, floor: f64) -> Self {
        Self {
            runtime: String::new(),
            server: None,
            baseline: None,
            device: String::new(),
            kernel: String::new(),
            card: None,
            driver: None,
            dtype: Dtypes::default(),
            prompt_set,
            max_new_tokens,
            floor,
            modes: Vec::new(),
            modes_not_run: Vec::new(),
            probe: None,
            artifact_controls: Vec::new(),
            weights: None,
            diagnosis: None,
            tree_view: None,
        }
    }

    /// Marks the control of this name, wherever it ran.
    pub fn make_advisory(&mut self, name: &str) {
        for control in self.modes.iter_mut().flat_map(|mode| &mut mode.controls) {
            control.advisory |= control.name == name;
        }
        for control in self.probe.iter_mut().flat_map(|probe| &mut probe.controls) {
            control.advisory |= control.name == name;
        }
    }

    pub fn has_run(&self, wanted: &ModeTable) -> bool {
        self.modes.iter().any(|mode| mode.name == wanted.name())
    }

    pub fn is_live(&self) -> bool {
        self.server.is_some()
    }

    /// What follows a figure, so that a live one is never taken for the embedded runtime's.
    pub fn on_a_server(&self) -> String {
        self.server
            .as_ref()
            .map_or(String::new(), |server| format!(" on {server}"))
    }

    /// Where it ran, in words.
    pub fn place(&self) -> String {
        match &self.server {
            Some(server) => format!("a live {server}"),
            None => "the embedded runtime".to_owned(),
        }
    }

    /// That of the first mode, which is greedy decoding of one prompt at a time.
    pub fn acceptance_length(&self) -> Option<Estimate> {
        self.modes.first()?.acceptance_length
    }

    pub fn agreement(&self) -> Option<Estimate> {
        self.probe.as_ref()?.agreement
    }

    /// What stands under "acceptance" in a table.
    pub fn headline(&self) -> Option<String> {
        let of_probe = self.probe.as_ref().and_then(|probe| {
            let share = probe.agreement?.in_percent("%");
            let length = probe
                .length_in_words()
                .map(|length| format!(", length {length}"));
            Some(format!("probe {share}{}", length.unwrap_or_default()))
        });
        self.acceptance_length()
            .map(|length| format!("{length}{}", self.on_a_server()))
            .or(of_probe)
    }

    /// Whether the same things were measured in the same way, whatever came of it.
    pub fn has_the_setup_of(&self, other: &Self) -> bool {
        fn setup(trial: &Trial) -> impl PartialEq {
            let modes = trial.modes.iter().map(|mode| &mode.name);
            let transcripts = trial.probe.as_ref().map(|probe| &probe.transcripts.digest);
            let inputs = (&trial.prompt_set.digest, trial.max_new_tokens, trial.floor);
            let machine = (
                &trial.runtime,
                &trial.server,
                &trial.baseline,
                &trial.device,
                &trial.card,
                &trial.driver,
                &trial.dtype,
            );
            (inputs, transcripts, machine, modes.collect::<Vec<_>>())
        }
        setup(self) == setup(other)
    }
}

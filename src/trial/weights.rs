//! Damage in the weights that a run loads, whether or not its prompts meet it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::halt::Halt;
use super::served::Float16;
use crate::audit::Audit;
use crate::checkpoint::Vocabulary;
use crate::finding::{Code, Finding, Side};
use crate::runtime::Runnable;
use crate::runtime::inspection::{Census, Inspected, Inspection};
use crate::support::text::count;

const FLOAT16_MOST: f32 = 65504.0;
/// A hundred of float16's smallest steps.
const FLOAT16_LEAST_PEAK: f32 = 6e-6;
/// The square of more than this is beyond float32, in which every norm is worked out.
const MOST_MAGNITUDE: f32 = 1e19;
/// The largest E4M3 code. Trained weights are far smaller, so their scales are far below 1.
const MOST_CODE: f32 = 448.0;
/// The shares of rows or columns that may be zero with no finding, and with a warning. Language
/// models have padding and dead neurons.
const ZEROS_IN_A_MODEL: [f64; 2] = [0.01, 0.1];
/// A head is small and trained last, and its own vocabulary is chosen for being frequent.
const ZEROS_IN_A_HEAD: [f64; 2] = [0.0, 0.01];
/// Quantisation rounds a neuron that is nearly dead to zero. One of four lost ranks is still damage.
const ZEROS_AMONG_CODES: [f64; 2] = [0.01, 0.2];
const GET_THEM_AGAIN: &str = "get the weights again from where they were made or published";

/// The examination of every weight that was loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WeightCheck {
    /// How many were examined, on both sides.
    pub tensors: usize,
    /// The first of each kind on each side.
    pub faults: Vec<WeightFault>,
}

/// Something in a tensor that training does not give, or that the served dtype cannot hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WeightFault {
    pub side: Side,
    pub kind: FaultKind,
    pub tensor: String,
    /// What follows the tensor's name.
    pub detail: String,
    /// How many more tensors of this side have a fault of this kind.
    pub others: usize,
}

/// How a fault in the weights is judged.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    Damaged,
    /// Few enough for padding or pruning to explain them.
    Zeros,
    BeyondFloat16,
    /// The same, where no engine is named and float16 is only the config's dtype.
    BeyondDefaultFloat16,
}

/// Watches one side of a pair while it is loaded and run.
pub struct Inspector<'a> {
    pub inspection: Arc<Inspection>,
    side: Side,
    runnable: &'a Runnable<'a>,
    float16: Float16,
    vocabulary: Option<&'a Vocabulary>,
    /// Biases, decay rates and zero-centred norms, of which zeros and tiny values are ordinary.
    may_be_zero: BTreeSet<String>,
}

impl<'a> Inspector<'a> {
    pub fn new(audit: &'a Audit, side: Side, runnable: &'a Runnable<'a>) -> Self {
        let float16 = Float16::of(audit, side);
        let may_be_zero = runnable
            .spec
            .tensors()
            .into_iter()
            .filter(|tensor| tensor.may_be_zero);
        Self {
            inspection: Inspection::new(float16 != Float16::No).into(),
            side,
            runnable,
            float16,
            may_be_zero: may_be_zero.map(|tensor| tensor.name).collect(),
            vocabulary: audit.target.checkpoint.vocabulary.as_deref(),
        }
    }

    /// No run is worth its time with NaN among the weights.
    pub fn require_finite(&self) -> Result<(), Halt> {
        let tensors = self.inspection.tensors();
        let mut spoilt = tensors.iter().filter_map(|(name, tensor)| {
            let matrix = tensor.matrices.iter().find(|m| m.not_finite.is_some())?;
            Some((name, matrix.not_finite?, matrix.is_packed))
        });
        let Some((name, row, is_packed)) = spoilt.next() else {
            return Ok(());
        };
        let place = if is_packed {
            " in its codes or scales"
        } else {
            ""
        };
        let message = format!(
            "the {}'s `{name}` holds NaN or infinity{place}, first in row {row}{}",
            self.side,
            and_others(spoilt.count())
        );
        let finding = Finding::new(Code::NotFinite, message, GET_THEM_AGAIN);
        Err(Halt::Finding(Box::new(finding)))
    }

    /// Whether a faulty server or line could explain what has been seen of this side.
    pub fn has_found_damage(&self) -> bool {
        let faults = self.faults(&self.inspection.tensors());
        self.require_finite().is_err() || faults.iter().any(|own| own.kind == FaultKind::Damaged)
    }

    fn faults(&self, tensors: &BTreeMap<String, Inspected>) -> Vec<WeightFault> {
        let mut faults = BTreeMap::new();
        for (name, tensor) in tensors {
            let damage = tensor.matrices.iter().filter_map(|m| self.damage(name, m));
            let damage = match damage.min() {
                Some((_, detail)) if is_in_an_identity_layer(name, tensors) => {
                    Some((FaultKind::Zeros, detail))
                }
                other => other,
            };
            for (kind, detail) in damage.into_iter().chain(self.overflow(name, tensor)) {
                let fault = WeightFault {
                    side: self.side,
                    kind,
                    tensor: name.clone(),
                    detail,
                    others: 0,
                };
                faults
                    .entry(kind)
                    .and_modify(|first: &mut WeightFault| first.others += 1)
                    .or_insert(fault);
            }
        }
        faults.into_values().collect()
    }

    fn damage(&self, name: &str, census: &Census) -> Option<(FaultKind, String)> {
        let damaged = |detail: String| Some((FaultKind::Damaged, detail));
        if census.peak > MOST_MAGNITUDE {
            return damaged(format!("holds a value of {:.1e}", census.peak));
        }
        if census.is_packed && census.peak >= MOST_CODE {
            return damaged(format!(
                "comes to {:.1e} with its scales, which may be inverted or unset",
                census.peak
            ));
        }
        if let Some(row) = census.bad_scale {
            return damaged(format!(
                "has a scale that is negative or zero, first in row {row}"
            ));
        }
        if self.may_be_zero.contains(name) {
            return None;
        }
        if is_all_zero(census) {
            return damaged("is all zero".to_owned());
        }
        if let Some(row) = census.gap {
            return damaged(format!("has a stretch of zeros in row {row}"));
        }

        let model = self.runnable.model;
        let spec = self.runnable.spec;
        let is_by_token = census.rows == model.vocab
            && (name == spec.lm_head.name || name == spec.embed_tokens.name);
        // Padding and reserved tokens may never have been trained.
        let is_in_use = |row: &&usize| match self.vocabulary.filter(|_| is_by_token) {
            Some(known) => {
                let id = **row as u32;
                known.tokens.contains_key(&id) && !known.added.contains(&id)
            }
            None => true,
        };
        let zero_rows = census.zero_rows.iter().filter(is_in_use).count();
        let [harmless, most] = if census.is_packed {
            ZEROS_AMONG_CODES
        } else if model.is_head() && !is_by_token && census.rows > 1 {
            ZEROS_IN_A_HEAD
        } else {
            ZEROS_IN_A_MODEL
        };
        let across = if census.rows > 1 { "columns" } else { "values" };
        let judge = |(zero, all, unit): (usize, usize, &str)| {
            let kind = match zero as f64 / all as f64 {
                share if share > most => FaultKind::Damaged,
                share if share > harmless => FaultKind::Zeros,
                _ => return None,
            };
            Some((kind, format!("is zero in {zero} of its {all} {unit}")))
        };
        let both = [
            (zero_rows, census.rows, "rows"),
            (census.zero_columns, census.columns, across),
        ];
        both.into_iter().filter_map(judge).min()
    }

    fn overflow(&self, name: &str, tensor: &Inspected) -> Option<(FaultKind, String)> {
        let kind = match self.float16 {
            Float16::No => return None,
            Float16::OnTheEngine => FaultKind::BeyondFloat16,
            Float16::ByDefault => FaultKind::BeyondDefaultFloat16,
        };
        let weight = tensor.matrices.iter().map(|m| m.peak).fold(0.0, f32::max);
        let activation = tensor.activations.peak();
        // An expert that is never chosen decays in training, and nothing is lost with it.
        let is_needed = !self.may_be_zero.contains(name) && !name.contains(".experts.");
        let detail = if weight > FLOAT16_MOST {
            format!("holds a value of {weight:.1e}, and float16 ends at 65,504")
        } else if activation > FLOAT16_MOST {
            format!("meets activations of {activation:.1e}, and float16 ends at 65,504")
        } else if is_needed && weight > 0.0 && weight < FLOAT16_LEAST_PEAK {
            format!("has no value above {weight:.1e}, so float16 rounds most of it away")
        } else {
            return None;
        };
        Some((kind, detail))
    }
}

fn is_all_zero(census: &Census) -> bool {
    census.zero_rows.len() == census.rows
}

/// A layer that was added to deepen a model starts with both of its outputs at zero, and is
/// otherwise whole.
fn is_in_an_identity_layer(name: &str, tensors: &BTreeMap<String, Inspected>) -> bool {
    const OUTPUTS: [&str; 2] = ["self_attn.o_proj.weight", "mlp.down_proj.weight"];
    let is_zero = |name: String| {
        tensors
            .get(&name)
            .is_some_and(|t| is_all_zero(&t.matrices[0]))
    };
    let layer = OUTPUTS.iter().find_map(|output| name.strip_suffix(output));
    layer.is_some_and(|layer| {
        OUTPUTS
            .iter()
            .all(|output| is_zero(format!("{layer}{output}")))
    })
}

fn and_others(others: usize) -> String {
    match others {
        0 => String::new(),
        _ => format!("; the same goes for {}", count(others, "more tensor")),
    }
}

impl WeightCheck {
    /// As far as the run has come.
    pub fn of(inspectors: [&Inspector; 2]) -> Self {
        let mut check = Self {
            tensors: 0,
            faults: Vec::new(),
        };
        for inspector in inspectors {
            let tensors = inspector.inspection.tensors();
            check.tensors += tensors.len();
            check.faults.extend(inspector.faults(&tensors));
        }
        check
    }
}

impl WeightFault {
    pub fn finding(&self) -> Finding {
        let (code, help) = match self.kind {
            FaultKind::Damaged => (Code::DamagedWeights, GET_THEM_AGAIN),
            FaultKind::Zeros => (
                Code::ZeroWeights,
                "if the model was not padded or pruned, get its weights again",
            ),
            FaultKind::BeyondFloat16 => (
                Code::Overflow,
                "the engine will run it in float16; serve it with `--dtype bfloat16`",
            ),
            FaultKind::BeyondDefaultFloat16 => (
                Code::NotPortable,
                "vLLM and SGLang take float16 from the target's config; serve it with `--dtype \
                 bfloat16`, and say so under `[engine]`",
            ),
        };
        let Self {
            side,
            tensor,
            detail,
            ..
        } = self;
        let message = format!(
            "the {side}'s `{tensor}` {detail}{}",
            and_others(self.others)
        );
        Finding::new(code, message, help)
    }
}

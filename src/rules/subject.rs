//! What every rule is given, and how it gives up.

use crate::checkpoint::samples::Samples;
use crate::checkpoint::{Checkpoint, Claim, Model, Tensors};
use crate::finding::{Code, Finding};
use crate::pair::Pair;
use crate::provenance::drift::Drift;
use crate::provenance::lineage::Kinship;

/// All that a rule may look at.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub pair: &'a Pair,
    pub target: &'a Checkpoint,
    pub draft: &'a Checkpoint,
    /// The repository that a GGUF draft was made from, if that is known and can be read.
    pub converted_from: Option<&'a Checkpoint>,
    pub lineage: &'a [(Claim, Kinship)],
    pub samples: &'a Samples,
    pub drifts: &'a [Drift],
}

/// Why a rule could not finish. What it found before that still counts.
pub struct Skip(pub String);

/// Makes a warning of one engine's fault, for a pair that names no engine.
pub fn not_portable(fault: Finding) -> Finding {
    Finding {
        code: Code::NotPortable,
        message: format!("no engine is named, and {}", fault.message),
        help: format!("{}; or name the engine with `--engine`", fault.help),
        ..fault
    }
}

pub fn model_of(checkpoint: &Checkpoint) -> Result<&Model, Skip> {
    let unknown = || Skip(format!("the {}'s layout is not known", checkpoint.side));
    checkpoint.model.as_ref().ok_or_else(unknown)
}

pub fn tensors_of(checkpoint: &Checkpoint) -> Result<&Tensors, Skip> {
    let unread = || Skip(format!("the {}'s tensors cannot be read", checkpoint.side));
    checkpoint.tensors.as_ref().ok_or_else(unread)
}

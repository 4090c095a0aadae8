//! Gated DeltaNet.

use super::recurrence::RecurrenceSpec;
use super::tensor::{Expected, LinearSpec, NormSpec};

#[derive(Clone, Debug)]
pub struct DeltaSpec {
    pub projections: DeltaProjections,
    pub recurrence: RecurrenceSpec,
    /// For each head of the output.
    pub norm: NormSpec,
    pub output: LinearSpec,
}

/// `z` gates the output, `b` sets how much is written and `a` how much is forgotten.
#[derive(Clone, Debug)]
pub enum DeltaProjections {
    /// For `qkv`, `z`, `b` and `a`.
    Separate(Box<[LinearSpec; 4]>),
    /// For `qkvz` and `ba`, each with all the outputs of one key head before the next one's.
    Interleaved(Box<[LinearSpec; 2]>),
}

impl DeltaSpec {
    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        let projections = match &self.projections {
            DeltaProjections::Separate(all) => &all[..],
            DeltaProjections::Interleaved(all) => &all[..],
        };
        for linear in projections.iter().chain([&self.output]) {
            linear.list(tensors);
        }
        self.recurrence.list(tensors);
        tensors.push(self.norm.tensor());
    }
}

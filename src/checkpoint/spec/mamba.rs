//! Mamba-2.

use super::recurrence::RecurrenceSpec;
use super::tensor::{Expected, LinearSpec, NormSpec};

#[derive(Clone, Debug)]
pub struct MambaSpec {
    /// For the output's gate, what the convolution reads, and each head's time step.
    pub input: LinearSpec,
    pub recurrence: RecurrenceSpec,
    /// `D`: for each head, the share of its value that is added to its output.
    pub skip: Expected,
    /// Of the gated output, for each group of heads.
    pub norm: NormSpec,
    pub output: LinearSpec,
}

impl MambaSpec {
    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        self.input.list(tensors);
        self.recurrence.list(tensors);
        tensors.extend([self.skip.clone(), self.norm.tensor()]);
        self.output.list(tensors);
    }
}

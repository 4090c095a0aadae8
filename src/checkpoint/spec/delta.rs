//! Gated DeltaNet.

use super::tensor::{Expected, LinearSpec, NormSpec};

#[derive(Clone, Copy, Debug)]
pub struct DeltaHeads {
    /// Queries have as many heads as keys, of the same size.
    pub keys: usize,
    pub key_size: usize,
    pub values: usize,
    pub value_size: usize,
}

/// Gated DeltaNet: a short convolution, then a recurrence with a matrix for each value head.
#[derive(Clone, Debug)]
pub struct DeltaSpec {
    pub heads: DeltaHeads,
    pub projections: DeltaProjections,
    pub conv_kernel: usize,
    pub conv: Expected,
    pub a_log: Expected,
    pub dt_bias: Expected,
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

impl DeltaHeads {
    /// The values of all the keys, or of all the queries.
    pub fn key_channels(self) -> usize {
        self.keys * self.key_size
    }

    pub fn value_channels(self) -> usize {
        self.values * self.value_size
    }

    /// Queries, keys and values go through the convolution.
    pub fn conv_channels(self) -> usize {
        2 * self.key_channels() + self.value_channels()
    }

    pub fn state_size(self) -> usize {
        self.key_size * self.value_channels()
    }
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
        tensors.extend([&self.conv, &self.a_log, &self.dt_bias].map(Expected::clone));
        tensors.push(self.norm.tensor());
    }
}

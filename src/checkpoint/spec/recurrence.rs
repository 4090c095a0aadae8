//! What Gated DeltaNet and Mamba-2 share: a short convolution, and then a recurrence with a matrix
//! for each value head.

use super::tensor::Expected;

/// Mamba-2 calls the queries `C`, the keys `B` and the values `x`. Its groups are the key heads, and
/// its state size is the size of a key.
#[derive(Clone, Copy, Debug)]
pub struct RecurrentHeads {
    /// Queries have as many heads as keys, of the same size.
    pub keys: usize,
    pub key_size: usize,
    pub values: usize,
    pub value_size: usize,
}

#[derive(Clone, Debug)]
pub struct RecurrenceSpec {
    pub heads: RecurrentHeads,
    pub conv_kernel: usize,
    pub conv: Expected,
    pub conv_bias: Option<Expected>,
    pub a_log: Expected,
    pub dt_bias: Expected,
}

impl RecurrentHeads {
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

impl RecurrenceSpec {
    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        tensors.extend([&self.conv, &self.a_log, &self.dt_bias].map(Expected::clone));
        tensors.extend(self.conv_bias.clone());
    }
}

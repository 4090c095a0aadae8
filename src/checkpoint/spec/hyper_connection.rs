//! Hyper-connections, which give the residual several streams of the hidden size.

use super::tensor::Expected;

/// Works out from a token's streams how much of each is read. Around a sublayer it also works out
/// how much of the result each gets, and how they mix. Before a final norm it only reads.
#[derive(Clone, Debug)]
pub struct HyperConnectionSpec {
    pub streams: usize,
    /// Of all the streams, normed together with no scale.
    pub projection: Expected,
    pub bias: Expected,
    /// Of the projection's outputs for reading, for writing and for mixing.
    pub scales: Expected,
    pub norm_epsilon: f32,
    /// Keeps every weight and every sum above zero.
    pub epsilon: f32,
    pub sinkhorn_iterations: usize,
}

impl HyperConnectionSpec {
    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        tensors.extend([&self.projection, &self.bias, &self.scales].map(Expected::clone));
    }
}

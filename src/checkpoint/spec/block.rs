//! What a block draft has beside its layers.

use super::tensor::{Expected, LinearSpec, NormSpec};

#[derive(Clone, Debug)]
pub struct BlockSpec {
    /// With `hidden_norm`, it turns the taps into what each layer makes its keys and values of.
    pub fc: LinearSpec,
    pub hidden_norm: NormSpec,
    pub embedding_scale: f32,
    pub correction: Option<CorrectionSpec>,
}

/// DSpark's Markov head or DFlash2's selector. Each adds a bias of low rank to a position's logits,
/// by the token that was drafted before it.
#[derive(Clone, Debug)]
pub struct CorrectionSpec {
    /// A row for each token of the target.
    pub predecessors: Expected,
    /// Where the bias also depends on the position's hidden state.
    pub mix: Option<(Mix, LinearSpec)>,
    /// A row for each row of the output head.
    pub successors: Expected,
    pub candidates: Option<Candidates>,
}

/// What is done with the predecessor's row.
#[derive(Clone, Copy, Debug)]
pub enum Mix {
    /// It is multiplied by a projection of the hidden state.
    Product,
    /// It is multiplied by a gate, which reads the hidden state and the row.
    Gated,
    /// It goes into a state that passes along the block.
    Recurrent,
}

/// Only the likeliest few tokens get the bias, and no other can be drafted.
#[derive(Clone, Copy, Debug)]
pub struct Candidates {
    pub count: usize,
    /// Their logits are first multiplied by this, and then squashed to lie within `cap`.
    pub scale: f32,
    pub cap: Option<f32>,
}

/// DFlash2's causal convolutions along a block, before a sublayer's operation and after it.
#[derive(Clone, Debug)]
pub struct ConvolutionSpec {
    /// For each side, each distance back and each channel.
    pub base_kernel: Expected,
    /// From the sublayer's input, a change to the kernels for each group of channels.
    pub kernel_projection: LinearSpec,
}

impl BlockSpec {
    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        self.fc.list(tensors);
        tensors.push(self.hidden_norm.tensor());
        self.correction.iter().for_each(|own| own.list(tensors));
    }
}

impl CorrectionSpec {
    pub fn list(&self, tensors: &mut Vec<Expected>) {
        tensors.extend([self.predecessors.clone(), self.successors.clone()]);
        self.mix.iter().for_each(|(_, linear)| linear.list(tensors));
    }
}

impl ConvolutionSpec {
    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        tensors.push(self.base_kernel.clone());
        self.kernel_projection.list(tensors);
    }
}

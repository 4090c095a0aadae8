//! How a language model's tokens become the input of its first layer, and perhaps of every layer.

use super::mlp::Activation;
use super::tensor::{Expected, LinearSpec, NormSpec};

#[derive(Clone, Debug)]
pub struct EmbeddingSpec {
    /// What a token's row of the table is multiplied by.
    pub scale: f32,
    pub per_layer: Option<Box<PerLayerEmbedding>>,
}

/// A small input for each layer: a token's own, plus a projection of its embedding.
#[derive(Clone, Debug)]
pub struct PerLayerEmbedding {
    /// A token's row has the layers side by side, as have the projection's outputs.
    pub table: Expected,
    pub projection: LinearSpec,
    /// Of each layer's share of the projection.
    pub norm: NormSpec,
}

/// The sublayer that takes that input: a gated MLP in which it stands for the up projection.
#[derive(Clone, Debug)]
pub struct PerLayerGate {
    pub gate: LinearSpec,
    pub activation: Activation,
    pub output: LinearSpec,
}

impl EmbeddingSpec {
    pub const PLAIN: Self = Self {
        scale: 1.0,
        per_layer: None,
    };

    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        if let Some(own) = &self.per_layer {
            tensors.extend([
                own.table.clone(),
                own.projection.weight(),
                own.norm.tensor(),
            ]);
        }
    }
}

impl PerLayerGate {
    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        tensors.extend([self.gate.weight(), self.output.weight()]);
    }
}

//! What a decoder layer computes, and with which tensors.

use super::attention::AttentionSpec;
use super::block::ConvolutionSpec;
use super::compressed::CompressedSpec;
use super::delta::DeltaSpec;
use super::embedding::PerLayerGate;
use super::experts::ExpertsSpec;
use super::hyper_connection::HyperConnectionSpec;
use super::latent::LatentSpec;
use super::mamba::MambaSpec;
use super::mlp::MlpSpec;
use super::moe::MoeSpec;
use super::shared_attention::SharedAttentionSpec;
use super::tensor::{Expected, NormSpec};

/// Its result is added to the residual.
#[derive(Clone, Debug)]
pub struct Sublayer {
    /// An EAGLE head's first has none.
    pub norm: Option<NormSpec>,
    pub op: Op,
    pub convolution: Option<ConvolutionSpec>,
    /// Of the result, before it is added.
    pub post_norm: Option<NormSpec>,
    /// Reads the residual and writes to it, where that has several streams.
    pub hyper_connection: Option<HyperConnectionSpec>,
    /// One value, by which the sum is then multiplied.
    pub residual_scale: Option<Expected>,
}

#[derive(Clone, Debug)]
pub enum Op {
    Attention(Box<AttentionSpec>),
    SharedAttention(Box<SharedAttentionSpec>),
    Latent(Box<LatentSpec>),
    GatedDeltaNet(Box<DeltaSpec>),
    Mamba(Box<MambaSpec>),
    Compressed(Box<CompressedSpec>),
    Mlp(MlpSpec),
    Moe(Box<MoeSpec>),
    PerLayerGate(Box<PerLayerGate>),
    /// What is audited and not run, by its tensors.
    Listed(Vec<Expected>),
}

impl Sublayer {
    pub fn new(norm: Option<NormSpec>, op: Op) -> Self {
        Self {
            norm,
            op,
            convolution: None,
            post_norm: None,
            hyper_connection: None,
            residual_scale: None,
        }
    }

    /// Its routed experts, if it is a mixture.
    pub fn experts(&self) -> Option<&ExpertsSpec> {
        match &self.op {
            Op::Moe(moe) => Some(&moe.experts),
            _ => None,
        }
    }

    pub fn list(&self, tensors: &mut Vec<Expected>) {
        match &self.op {
            Op::Attention(attention) => attention.list(tensors),
            Op::Latent(latent) => latent.list(tensors),
            Op::GatedDeltaNet(delta) => delta.list(tensors),
            Op::Mamba(mamba) => mamba.list(tensors),
            Op::SharedAttention(attention) => attention.list(tensors),
            Op::PerLayerGate(gate) => gate.list(tensors),
            Op::Compressed(attention) => attention.list(tensors),
            Op::Mlp(mlp) => mlp.list(tensors),
            Op::Moe(moe) => moe.list(tensors),
            Op::Listed(listed) => tensors.extend_from_slice(listed),
        }
        self.convolution.iter().for_each(|own| own.list(tensors));
        let norms = self.norm.iter().chain(&self.post_norm);
        tensors.extend(norms.map(NormSpec::tensor));
        if let Some(connection) = &self.hyper_connection {
            connection.list(tensors);
        }
        tensors.extend(self.residual_scale.clone());
    }
}

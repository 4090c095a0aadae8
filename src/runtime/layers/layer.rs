//! A layer is a list of sublayers, each of which adds its result to the residual.

use super::attention::Attention;
use super::batch::Batch;
use super::compressed::CompressedAttention;
use super::convolution::Convolution;
use super::embedding::PerLayerGate;
use super::gated_delta_net::GatedDeltaNet;
use super::hyper_connection::HyperConnection;
use super::latent::LatentAttention;
use super::mamba::Mamba;
use super::mlp::Mlp;
use super::modules::optional_norm;
use super::moe::Moe;
use super::moe_beside_mlp::MoeBesideMlp;
use super::shared_attention::SharedAttention;
use crate::checkpoint::spec;
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::weights::{RmsNorm, WeightStore};

#[derive(Clone)]
pub struct Layer {
    /// In its stack, and so in a sequence's state.
    index: usize,
    sublayers: Vec<Sublayer>,
}

#[derive(Clone)]
struct Sublayer {
    norm: Option<RmsNorm>,
    op: Op,
    convolution: Option<Convolution>,
    post_norm: Option<RmsNorm>,
    residual_scale: Option<f32>,
    hyper_connection: Option<HyperConnection>,
}

#[derive(Clone)]
enum Op {
    Attention(Box<Attention>),
    SharedAttention(Box<SharedAttention>),
    Latent(Box<LatentAttention>),
    GatedDeltaNet(Box<GatedDeltaNet>),
    Mamba(Box<Mamba>),
    Compressed(Box<CompressedAttention>),
    Mlp(Box<Mlp>),
    Moe(Box<Moe>),
    MoeBesideMlp(Box<MoeBesideMlp>),
    PerLayerGate(Box<PerLayerGate>),
}

impl Layer {
    pub fn load(weights: &WeightStore, index: usize, sublayers: &[spec::Sublayer]) -> Result<Self> {
        let load = |sublayer: &spec::Sublayer| {
            Ok(Sublayer {
                norm: optional_norm(weights, &sublayer.norm)?,
                post_norm: optional_norm(weights, &sublayer.post_norm)?,
                residual_scale: match &sublayer.residual_scale {
                    Some(scale) => weights.floats(&scale.name)?.pop(),
                    None => None,
                },
                hyper_connection: HyperConnection::load(weights, &sublayer.hyper_connection)?,
                convolution: match &sublayer.convolution {
                    Some(own) => Some(Convolution::load(weights, own)?),
                    None => None,
                },
                op: match &sublayer.op {
                    spec::Op::Attention(own) => {
                        Op::Attention(Attention::load(weights, own)?.into())
                    }
                    spec::Op::GatedDeltaNet(own) => {
                        Op::GatedDeltaNet(GatedDeltaNet::load(weights, own)?.into())
                    }
                    spec::Op::Mamba(own) => Op::Mamba(Mamba::load(weights, own)?.into()),
                    spec::Op::Compressed(own) => {
                        Op::Compressed(CompressedAttention::load(weights, own)?.into())
                    }
                    spec::Op::Mlp(own) => Op::Mlp(Mlp::load(weights, own)?.into()),
                    spec::Op::Moe(own) => match &own.beside {
                        Some(mlp) => {
                            Op::MoeBesideMlp(MoeBesideMlp::load(weights, own, mlp)?.into())
                        }
                        None => Op::Moe(Moe::load(weights, own)?.into()),
                    },
                    spec::Op::SharedAttention(own) => {
                        Op::SharedAttention(SharedAttention::load(weights, own)?.into())
                    }
                    spec::Op::PerLayerGate(own) => {
                        Op::PerLayerGate(PerLayerGate::load(weights, own)?.into())
                    }
                    spec::Op::Latent(own) => {
                        Op::Latent(LatentAttention::load(weights, own)?.into())
                    }
                    spec::Op::Listed(_) => {
                        unreachable!("a model that has it is not `Runnable`")
                    }
                },
            })
        };
        Ok(Self {
            index,
            sublayers: sublayers.iter().map(load).collect::<Result<_>>()?,
        })
    }

    pub fn forward(&self, residual: &Buffer, batch: &mut Batch) -> Result<Buffer> {
        self.through(&self.sublayers, residual.clone(), batch)
    }

    pub fn input_norm(&self, residual: &Buffer) -> Result<Buffer> {
        self.sublayers[0].normalise(residual)
    }

    /// The first sublayer reads `input`, which for EAGLE3 is more than the normed residual.
    pub fn forward_reading(
        &self,
        input: &Buffer,
        residual: &Buffer,
        batch: &mut Batch,
    ) -> Result<Buffer> {
        let output = self.apply(&self.sublayers[0], input, batch)?;
        self.through(&self.sublayers[1..], residual.plus(&output)?, batch)
    }

    fn through(
        &self,
        sublayers: &[Sublayer],
        mut residual: Buffer,
        batch: &mut Batch,
    ) -> Result<Buffer> {
        for sublayer in sublayers {
            let mut output =
                |read: &Buffer| self.apply(sublayer, &sublayer.normalise(read)?, batch);
            residual = match &sublayer.hyper_connection {
                None => residual.plus(&output(&residual)?)?,
                Some(connection) => connection.around(&residual, output)?,
            };
            if let Some(scale) = sublayer.residual_scale {
                residual = residual.scaled(scale)?;
            }
        }
        Ok(residual)
    }

    /// A sublayer's result, from its normed input.
    fn apply(&self, sublayer: &Sublayer, input: &Buffer, batch: &mut Batch) -> Result<Buffer> {
        let block = batch.block;
        let mut run = |input: &Buffer| match &sublayer.op {
            Op::Attention(op) => op.forward(self.index, input, batch),
            Op::SharedAttention(op) => op.forward(self.index, input, batch),
            Op::Latent(op) => op.forward(self.index, input, batch),
            Op::GatedDeltaNet(op) => batch.map(self.index, input, |x, rows| op.forward(x, rows)),
            Op::Mamba(op) => batch.map(self.index, input, |x, rows| op.forward(x, rows)),
            Op::Compressed(op) => batch.map(self.index, input, |x, rows| op.forward(x, rows)),
            Op::Mlp(op) => input.map_chunks(|x| op.forward(x)),
            Op::Moe(op) => op.forward(input, batch.tokens),
            Op::MoeBesideMlp(op) => op.forward(input),
            Op::PerLayerGate(op) => op.forward(self.index, input, batch),
        };
        let output = match &sublayer.convolution {
            Some(convolution) => convolution.around(input, block, run)?,
            None => run(input)?,
        };
        match &sublayer.post_norm {
            Some(norm) => norm.forward(&output),
            None => Ok(output),
        }
    }

    /// A block draft's layer caches `context`, which has a row for each of the batch's, as it would
    /// its own normed input.
    pub fn remember(&self, context: &Buffer, batch: &mut Batch) -> Result<()> {
        let remembered = match &self.sublayers[0].op {
            Op::Attention(op) => batch.map(self.index, context, |x, rows| {
                op.remember(x, rows).map(|()| x.clone())
            }),
            Op::Compressed(op) => batch.map(self.index, context, |x, rows| {
                op.remember(x, rows).map(|()| x.clone())
            }),
            _ => unreachable!("a block draft with another kind of layer is not `Runnable`"),
        };
        remembered.map(drop)
    }

    pub fn norms_mut(&mut self) -> Vec<&mut RmsNorm> {
        let mut norms = Vec::new();
        for Sublayer {
            norm,
            op,
            post_norm,
            ..
        } in &mut self.sublayers
        {
            norms.extend(norm.iter_mut().chain(post_norm));
            match op {
                Op::Attention(attention) => norms.extend(attention.qk_norms.iter_mut().flatten()),
                Op::Latent(latent) => norms.extend(latent.norms_mut()),
                Op::GatedDeltaNet(delta) => norms.push(&mut delta.norm),
                Op::Mamba(mamba) => norms.push(&mut mamba.norm),
                Op::SharedAttention(attention) => norms.push(&mut attention.query_norm),
                Op::Compressed(attention) => norms.extend(&mut attention.norms),
                Op::MoeBesideMlp(both) => norms.extend(both.norms_mut()),
                Op::Mlp(_) | Op::Moe(_) | Op::PerLayerGate(_) => {}
            }
        }
        norms
    }

    pub fn shared_attention_mut(&mut self) -> Option<&mut SharedAttention> {
        match &mut self.sublayers[0].op {
            Op::SharedAttention(attention) => Some(attention),
            _ => None,
        }
    }

    pub fn latent_attention_mut(&mut self) -> Option<&mut LatentAttention> {
        self.sublayers
            .iter_mut()
            .find_map(|sublayer| match &mut sublayer.op {
                Op::Latent(latent) => Some(&mut **latent),
                _ => None,
            })
    }

    pub fn compressed_attention_mut(&mut self) -> Option<&mut CompressedAttention> {
        match &mut self.sublayers[0].op {
            Op::Compressed(attention) => Some(attention),
            _ => None,
        }
    }

    pub fn attention_mut(&mut self) -> Option<&mut Attention> {
        self.sublayers
            .iter_mut()
            .find_map(|sublayer| match &mut sublayer.op {
                Op::Attention(attention) => Some(&mut **attention),
                _ => None,
            })
    }
}

impl Sublayer {
    fn normalise(&self, residual: &Buffer) -> Result<Buffer> {
        self.norm
            .as_ref()
            .map_or_else(|| Ok(residual.clone()), |norm| norm.forward(residual))
    }
}

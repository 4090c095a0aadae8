//! Gated DeltaNet, the linear attention of Qwen's hybrids.

use candle_core::Tensor;

use super::batch::Rows;
use super::modules::{linear, linears, norm};
use super::recurrence::Recurrent;
use crate::checkpoint::spec::{Activation, DeltaProjections, DeltaSpec, RecurrentHeads};
use crate::error::Result;
use crate::runtime::backend::cpu::recurrence::Rule;
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

#[derive(Clone)]
pub struct GatedDeltaNet {
    projections: Projections,
    recurrent: Recurrent,
    pub norm: RmsNorm,
    output: Linear,
}

#[derive(Clone)]
enum Projections {
    Separate(Box<[Linear; 4]>),
    Interleaved(Box<[Linear; 2]>),
}

impl GatedDeltaNet {
    pub fn load(weights: &WeightStore, spec: &DeltaSpec) -> Result<Self> {
        Ok(Self {
            projections: match &spec.projections {
                DeltaProjections::Separate(all) => {
                    Projections::Separate(linears(weights, all)?.into())
                }
                DeltaProjections::Interleaved(all) => {
                    Projections::Interleaved(linears(weights, all)?.into())
                }
            },
            recurrent: Recurrent::load(weights, &spec.recurrence, Rule::Delta)?,
            norm: norm(weights, &spec.norm)?,
            output: linear(weights, &spec.output)?,
        })
    }

    pub fn forward(&self, inputs: &Tensor, rows: Rows) -> Result<Tensor> {
        let backend = self.output.backend;
        let [qkv, z, b, a] = self.project(inputs)?;
        let mixed = self.recurrent.forward(&qkv, &a, Some(&b), rows)?;
        self.output
            .forward(&backend.glu(Activation::Silu, &z, &self.norm.forward(&mixed)?)?)
    }

    /// `qkv`, `z`, `b` and `a`.
    fn project(&self, inputs: &Tensor) -> Result<[Tensor; 4]> {
        let [qkvz, ba] = match &self.projections {
            Projections::Separate(all) => return Linear::forward_each(all.each_ref(), inputs),
            Projections::Interleaved(all) => Linear::forward_each(all.each_ref(), inputs)?,
        };
        let rows = inputs.dim(0)?;
        let RecurrentHeads {
            keys,
            key_size,
            values,
            value_size,
        } = self.recurrent.heads();
        let group = values / keys;
        let of_every_key_head = |all: &Tensor, first: usize, count: usize| {
            all.reshape((rows, keys, ()))?
                .narrow(2, first, count)?
                .reshape((rows, ()))
        };
        let qkv = [
            of_every_key_head(&qkvz, 0, key_size)?,
            of_every_key_head(&qkvz, key_size, key_size)?,
            of_every_key_head(&qkvz, 2 * key_size, group * value_size)?,
        ];
        Ok([
            Tensor::cat(&qkv, 1)?,
            of_every_key_head(&qkvz, 2 * key_size + group * value_size, group * value_size)?,
            of_every_key_head(&ba, 0, group)?,
            of_every_key_head(&ba, group, group)?,
        ])
    }
}

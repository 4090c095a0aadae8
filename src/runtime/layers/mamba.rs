//! Mamba-2, the state-space layer of Nemotron's hybrids.

use candle_core::Tensor;

use super::batch::Rows;
use super::modules::{linear, norm};
use super::recurrence::Recurrent;
use crate::checkpoint::spec::{Activation, MambaSpec};
use crate::error::Result;
use crate::runtime::backend::cpu::recurrence::Rule;
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

#[derive(Clone)]
pub struct Mamba {
    input: Linear,
    recurrent: Recurrent,
    pub norm: RmsNorm,
    output: Linear,
}

impl Mamba {
    pub fn load(weights: &WeightStore, spec: &MambaSpec) -> Result<Self> {
        let skip = weights.floats(&spec.skip.name)?.into();
        Ok(Self {
            input: linear(weights, &spec.input)?,
            recurrent: Recurrent::load(weights, &spec.recurrence, Rule::Mamba { skip })?,
            norm: norm(weights, &spec.norm)?,
            output: linear(weights, &spec.output)?,
        })
    }

    pub fn forward(&self, inputs: &Tensor, rows: Rows) -> Result<Tensor> {
        let heads = self.recurrent.heads();
        let values = heads.value_channels();
        let keys = heads.key_channels();
        let projected = self.input.forward(inputs)?;
        let mut first = 0;
        let [gate, x, b, c, dt] = [values, values, keys, keys, heads.values].map(|size| {
            first += size;
            projected.narrow(1, first - size, size)
        });
        let qkv = Tensor::cat(&[c?, b?, x?], 1)?;
        let mixed = self.recurrent.forward(&qkv, &dt?, None, rows)?;
        let gated = self.output.backend.glu(Activation::Silu, &gate?, &mixed)?;
        self.output
            .forward(&self.norm.forward_in_groups(&gated, heads.keys)?)
    }
}

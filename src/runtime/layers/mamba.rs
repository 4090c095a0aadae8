//! Mamba-2, the state-space layer of Nemotron's hybrids.

use super::batch::Rows;
use super::modules::{linear, norm};
use super::recurrence::Recurrent;
use crate::checkpoint::spec::{Activation, MambaSpec};
use crate::error::Result;
use crate::runtime::backend::Buffer;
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
        let skip = weights.floats(&spec.skip.name)?;
        Ok(Self {
            input: linear(weights, &spec.input)?,
            recurrent: Recurrent::load(weights, &spec.recurrence, Some(skip))?,
            norm: norm(weights, &spec.norm)?,
            output: linear(weights, &spec.output)?,
        })
    }

    pub fn forward(&self, inputs: &Buffer, rows: Rows) -> Result<Buffer> {
        let heads = self.recurrent.heads();
        let values = heads.value_channels();
        let keys = heads.key_channels();
        let projected = self.input.forward(inputs)?;
        let mut first = 0;
        let [gate, x, b, c, dt] = [values, values, keys, keys, heads.values].map(|size| {
            first += size;
            projected.narrow_columns(first - size, size)
        });
        let qkv = Buffer::join_columns(&[c?, b?, x?])?;
        let dt = dt?;
        let mixed = self.recurrent.forward(&qkv, &dt, &dt, rows)?;
        let gated = gate?.glu(Activation::Silu, &mixed)?;
        self.output
            .forward(&self.norm.forward_in_groups(&gated, heads.keys)?)
    }
}

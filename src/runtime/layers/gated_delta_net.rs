//! Gated DeltaNet, the linear attention of Qwen's hybrids.

use super::batch::Rows;
use super::modules::{linear, linears, norm};
use super::recurrence::Recurrent;
use crate::checkpoint::spec::{Activation, DeltaProjections, DeltaSpec, RecurrentHeads};
use crate::error::Result;
use crate::runtime::backend::Buffer;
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
            recurrent: Recurrent::load(weights, &spec.recurrence, None)?,
            norm: norm(weights, &spec.norm)?,
            output: linear(weights, &spec.output)?,
        })
    }

    pub fn forward(&self, inputs: &Buffer, rows: Rows) -> Result<Buffer> {
        let [qkv, z, b, a] = self.project(inputs)?;
        let mixed = self.recurrent.forward(&qkv, &a, &b, rows)?;
        self.output
            .forward(&z.glu(Activation::Silu, &self.norm.forward(&mixed)?)?)
    }

    /// `qkv`, `z`, `b` and `a`.
    fn project(&self, inputs: &Buffer) -> Result<[Buffer; 4]> {
        let [qkvz, ba] = match &self.projections {
            Projections::Separate(all) => return Linear::forward_each(all.each_ref(), inputs),
            Projections::Interleaved(all) => Linear::forward_each(all.each_ref(), inputs)?,
        };
        let RecurrentHeads {
            keys,
            key_size,
            values,
            value_size,
        } = self.recurrent.heads();
        let group = values / keys;
        let qkv = [
            qkvz.narrow_parts(keys, 0, key_size)?,
            qkvz.narrow_parts(keys, key_size, key_size)?,
            qkvz.narrow_parts(keys, 2 * key_size, group * value_size)?,
        ];
        Ok([
            Buffer::join_columns(&qkv)?,
            qkvz.narrow_parts(keys, 2 * key_size + group * value_size, group * value_size)?,
            ba.narrow_parts(keys, 0, group)?,
            ba.narrow_parts(keys, group, group)?,
        ])
    }
}

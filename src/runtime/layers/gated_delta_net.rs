//! Gated DeltaNet, the linear attention of Qwen's hybrids.

use candle_core::Tensor;

use super::batch::Rows;
use super::modules::{linear, linears, norm};
use crate::checkpoint::spec::{Activation, DeltaHeads, DeltaProjections, DeltaSpec};
use crate::error::Result;
use crate::runtime::backend::cpu::delta_rule::{self, Step};
use crate::runtime::state::RecurrentState;
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

#[derive(Clone)]
pub struct GatedDeltaNet {
    heads: DeltaHeads,
    projections: Projections,
    /// A weight for each channel, for the newest token and then for each before it.
    conv: Vec<Vec<f32>>,
    a_log: Vec<f32>,
    dt_bias: Vec<f32>,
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
        let by_channel = weights.floats(&spec.conv.name)?;
        let tap = |tap| {
            by_channel
                .iter()
                .skip(tap)
                .step_by(spec.conv_kernel)
                .copied()
                .collect()
        };
        Ok(Self {
            heads: spec.heads,
            projections: match &spec.projections {
                DeltaProjections::Separate(all) => {
                    Projections::Separate(linears(weights, all)?.into())
                }
                DeltaProjections::Interleaved(all) => {
                    Projections::Interleaved(linears(weights, all)?.into())
                }
            },
            conv: (0..spec.conv_kernel).rev().map(tap).collect(),
            a_log: weights.floats(&spec.a_log.name)?,
            dt_bias: weights.floats(&spec.dt_bias.name)?,
            norm: norm(weights, &spec.norm)?,
            output: linear(weights, &spec.output)?,
        })
    }

    pub fn forward(&self, inputs: &Tensor, rows: Rows) -> Result<Tensor> {
        let backend = self.output.backend;
        let [qkv, z, b, a] = self.project(inputs)?;
        let b = b.to_vec2::<f32>()?;
        let a = a.to_vec2::<f32>()?;
        let mixed = rows.for_each_sequence(|state, first, mask| {
            let new = || RecurrentState::new(self.heads, self.conv.len());
            let conv_inputs = qkv.narrow(0, first, mask.rows)?.to_vec2()?.into_iter();
            let step =
                |row: usize, inputs: &[&[f32]]| self.step(inputs, &b[first + row], &a[first + row]);
            Ok(state
                .recurrent
                .get_or_insert_with(new)
                .forward(mask, conv_inputs, step))
        })?;
        let mixed = Tensor::from_vec(mixed.concat(), z.shape(), backend.device())?;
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
        let DeltaHeads {
            keys,
            key_size,
            values,
            value_size,
        } = self.heads;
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

    fn step(&self, conv_inputs: &[&[f32]], b: &[f32], a: &[f32]) -> Step {
        let softplus = |x: f32| x.max(0.0) + (-x.abs()).exp().ln_1p();
        let decay =
            |head: usize| (-self.a_log[head].exp() * softplus(a[head] + self.dt_bias[head])).exp();
        Step {
            qkv: delta_rule::convolve(
                self.heads,
                self.conv.iter().zip(conv_inputs.iter().copied()),
            ),
            decay: (0..self.heads.values).map(decay).collect(),
            beta: b.iter().map(|b| (1.0 + (-b).exp()).recip()).collect(),
        }
    }
}

//! What Gated DeltaNet and Mamba-2 share: a short convolution and a recurrence, on the host.

use candle_core::Tensor;

use super::batch::Rows;
use crate::checkpoint::spec::{RecurrenceSpec, RecurrentHeads};
use crate::error::Result;
use crate::runtime::backend::cpu::recurrence::{Recurrence, Rule, Step};
use crate::runtime::state::RecurrentState;
use crate::runtime::weights::WeightStore;

#[derive(Clone)]
pub struct Recurrent {
    recurrence: Recurrence,
    /// A weight for each channel, for the newest token and then for each before it.
    conv: Vec<Vec<f32>>,
    conv_bias: Vec<f32>,
    /// For each head, the logarithm of the share of its state that is kept over a time step of 1.
    log_decay: Vec<f32>,
    dt_bias: Vec<f32>,
}

impl Recurrent {
    pub fn load(weights: &WeightStore, spec: &RecurrenceSpec, rule: Rule) -> Result<Self> {
        let heads = spec.heads;
        let in_order = |mut channels: Vec<f32>| {
            if let Rule::Mamba { .. } = rule {
                // From `x`, `B` and `C`.
                channels.rotate_left(heads.value_channels());
                channels[..2 * heads.key_channels()].rotate_left(heads.key_channels());
            }
            channels
        };
        let by_channel = weights.floats(&spec.conv.name)?;
        let tap = |tap| {
            let channels = by_channel.iter().skip(tap).step_by(spec.conv_kernel);
            in_order(channels.copied().collect())
        };
        let a_log = weights.floats(&spec.a_log.name)?;
        Ok(Self {
            conv: (0..spec.conv_kernel).rev().map(tap).collect(),
            conv_bias: match &spec.conv_bias {
                Some(bias) => in_order(weights.floats(&bias.name)?),
                None => vec![0.0; heads.conv_channels()],
            },
            log_decay: a_log.iter().map(|a_log| -a_log.exp()).collect(),
            dt_bias: weights.floats(&spec.dt_bias.name)?,
            recurrence: Recurrence { heads, rule },
        })
    }

    pub fn heads(&self) -> RecurrentHeads {
        self.recurrence.heads
    }

    /// `dt` sets each head's time step. `b` sets how much it writes, where the time step does not.
    pub fn forward(
        &self,
        qkv: &Tensor,
        dt: &Tensor,
        b: Option<&Tensor>,
        mut rows: Rows,
    ) -> Result<Tensor> {
        let dt = dt.to_vec2::<f32>()?;
        let b = b.map(Tensor::to_vec2::<f32>).transpose()?;
        let mixed = rows.for_each_sequence(|state, first, mask| {
            let new = || RecurrentState::new(self.recurrence.clone(), self.conv.len());
            let conv_inputs = qkv.narrow(0, first, mask.rows)?.to_vec2()?.into_iter();
            let step = |row: usize, inputs: &[&[f32]]| {
                let b = b.as_ref().map(|b| &b[first + row][..]);
                self.step(inputs, &dt[first + row], b)
            };
            let state = state.recurrent.get_or_insert_with(new);
            Ok(state.forward(mask, conv_inputs, step))
        })?;
        let shape = (dt.len(), self.heads().value_channels());
        Ok(Tensor::from_vec(mixed.concat(), shape, qkv.device())?)
    }

    fn step(&self, conv_inputs: &[&[f32]], dt: &[f32], b: Option<&[f32]>) -> Step {
        let softplus = |x: f32| x.max(0.0) + (-x.abs()).exp().ln_1p();
        let biased = dt.iter().zip(&self.dt_bias);
        let time_steps: Vec<f32> = biased.map(|(dt, bias)| softplus(dt + bias)).collect();
        let decays = time_steps.iter().zip(&self.log_decay);
        let taps = self.conv.iter().zip(conv_inputs.iter().copied());
        Step {
            qkv: self.recurrence.convolve(&self.conv_bias, taps),
            decay: decays.map(|(time, log)| (log * time).exp()).collect(),
            rate: match b {
                Some(b) => b.iter().map(|b| (1.0 + (-b).exp()).recip()).collect(),
                None => time_steps,
            },
        }
    }
}

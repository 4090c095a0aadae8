//! What Gated DeltaNet and Mamba-2 share: a short convolution and a recurrence.

use super::batch::Rows;
use crate::checkpoint::spec::{RecurrenceSpec, RecurrentHeads};
use crate::error::Result;
use crate::runtime::backend::recurrence::{Recurrence, Rule};
use crate::runtime::backend::{BackendRef, Buffer};
use crate::runtime::state::RecurrentState;
use crate::runtime::weights::WeightStore;

#[derive(Clone)]
pub struct Recurrent {
    backend: BackendRef,
    recurrence: Recurrence,
}

impl Recurrent {
    /// Mamba-2 has a `skip` for each head, and the delta rule has none.
    pub fn load(
        weights: &WeightStore,
        spec: &RecurrenceSpec,
        skip: Option<Vec<f32>>,
    ) -> Result<Self> {
        let (backend, heads) = (weights.backend, spec.heads);
        let rule = skip.as_ref().map_or(Rule::Delta, |_| Rule::Mamba);
        let in_order = |mut channels: Vec<f32>| {
            if rule == Rule::Mamba {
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
        let conv = (0..spec.conv_kernel).rev().flat_map(tap).collect();
        let conv_bias = match &spec.conv_bias {
            Some(bias) => in_order(weights.floats(&bias.name)?),
            None => vec![0.0; heads.conv_channels()],
        };
        let a_log = weights.floats(&spec.a_log.name)?;
        let recurrence = Recurrence {
            heads,
            rule,
            conv: Buffer::new(backend, [spec.conv_kernel, heads.conv_channels()], conv)?,
            conv_bias: Buffer::row(backend, conv_bias)?,
            log_decay: Buffer::row(backend, a_log.iter().map(|a_log| -a_log.exp()).collect())?,
            dt_bias: Buffer::row(backend, weights.floats(&spec.dt_bias.name)?)?,
            skip: Buffer::row(backend, skip.unwrap_or_else(|| vec![0.0; heads.values]))?,
        };
        Ok(Self {
            backend,
            recurrence,
        })
    }

    pub fn heads(&self) -> RecurrentHeads {
        self.recurrence.heads
    }

    /// `dt` sets each head's time step. Under the delta rule, `b` sets how much it writes.
    pub fn forward(&self, qkv: &Buffer, dt: &Buffer, b: &Buffer, mut rows: Rows) -> Result<Buffer> {
        let mixed = rows.for_each_sequence(|state, first, mask| {
            let own = |all: &Buffer| all.narrow_rows(first, mask.rows);
            let state = match &mut state.recurrent {
                Some(state) => state,
                none => none.insert(RecurrentState::new(self.backend, &self.recurrence)?),
            };
            state.forward(mask, &own(qkv)?, &own(dt)?, &own(b)?)
        })?;
        Buffer::join_rows(&mixed)
    }
}

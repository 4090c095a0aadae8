//! The launches of kernels/recurrence.cu.

#![allow(unsafe_code)]

use cudarc::driver::DeviceRepr;

use super::arguments::{Argument, Grid, Rows, word};
use super::buffers::rows;
use super::driver::Card;
use crate::error::Result;
use crate::runtime::backend::buffer::Buffer;
use crate::runtime::backend::recurrence::{self, Rule, StepInputs, Visit, Walk};
use crate::runtime::backend::tree::NONE;

const THREADS: u32 = 256;
const STATE_COLUMNS: usize = 16;
/// A column of the state must fit in the registers of 16 threads.
pub const MOST_KEY_SIZE: usize = 256;

#[repr(C)]
struct Recurrence {
    conv: Rows,
    conv_bias: u64,
    log_decay: u64,
    dt_bias: u64,
    skip: u64,
    /// The keys and their size, the values and theirs, and the convolution's taps.
    sizes: [u32; 5],
    is_delta: u32,
}

// SAFETY: it is laid out as its namesake in the kernels.
unsafe impl DeviceRepr for Recurrence {}

impl Recurrence {
    fn new(how: &recurrence::Recurrence) -> Result<Self> {
        let (own, reach) = (how.heads, how.conv.rows());
        Ok(Self {
            conv: rows(&how.conv)?,
            conv_bias: rows(&how.conv_bias)?.address,
            log_decay: rows(&how.log_decay)?.address,
            dt_bias: rows(&how.dt_bias)?.address,
            skip: rows(&how.skip)?.address,
            sizes: [own.keys, own.key_size, own.values, own.value_size, reach].map(word),
            is_delta: u32::from(how.rule == Rule::Delta),
        })
    }
}

impl Card {
    pub(super) fn steps(
        &self,
        how: &recurrence::Recurrence,
        inputs: &StepInputs,
    ) -> Result<Buffer> {
        how.require_inputs(inputs)?;
        let (count, reach) = (inputs.taps.len(), how.conv.rows());
        let mut taps = Vec::with_capacity(count * reach);
        for own in inputs.taps {
            taps.extend(own.iter().copied().map(word));
            taps.resize(taps.len() + reach - own.len(), NONE.cast_unsigned());
        }
        let taps = self.table(taps)?;
        let steps = Buffer::unwritten(inputs.dt.device(), [count, how.step_size()])?;
        let size = how.heads.key_size;
        let grid = Grid::over(4 * size, [count, how.heads.conv_channels().div_ceil(size)]);
        let arguments: [&dyn Argument; _] = [
            &Recurrence::new(how)?,
            &rows(&steps)?,
            &rows(inputs.conv_inputs)?,
            &taps.address,
            &rows(inputs.dt)?,
            &rows(inputs.b)?,
        ];
        // SAFETY: `require_inputs` has seen that all have these heads, and that the taps lie inside.
        unsafe { self.launch("convolve", grid, &arguments)? };
        Ok(steps)
    }

    pub(super) fn walk(
        &self,
        how: &recurrence::Recurrence,
        state: &Buffer,
        steps: &Buffer,
        walk: &Walk,
    ) -> Result<Buffer> {
        how.require_walk(state, steps, walk)?;
        let heads = how.heads;
        let words = |own: &Visit| [word(own.step), u32::from(own.restarts), word(own.row)];
        let visits = self.table(walk.visits.iter().flat_map(words).collect())?;
        let out = Buffer::unwritten(steps.device(), [walk.rows, heads.value_channels()])?;
        let grid = Grid {
            blocks: [heads.value_size.div_ceil(STATE_COLUMNS), heads.values, 1],
            threads: THREADS,
        };
        let arguments: [&dyn Argument; _] = [
            &Recurrence::new(how)?,
            &rows(&out)?,
            &rows(state)?,
            &rows(steps)?,
            &visits.address,
            &word(walk.visits.len()),
            &u32::from(walk.keeps),
        ];
        // SAFETY: `require_walk` has seen that all have these heads, and that the visits lie inside.
        unsafe { self.launch("recur", grid, &arguments)? };
        Ok(out)
    }
}

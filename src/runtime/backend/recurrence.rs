//! The recurrences of Gated DeltaNet and Mamba-2: each value head keeps a matrix that maps keys to
//! values.
//!
//! A token's arithmetic is the same whether it comes in a prompt, alone, in a tree or in a replay,
//! so the state that a path leaves is that of plain decoding to the bit.

use super::buffer::{Buffer, require_shapes};
use crate::checkpoint::spec::RecurrentHeads;
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Recurrence {
    pub heads: RecurrentHeads,
    pub rule: Rule,
    /// A weight for each channel, in a row for the newest token and then one for each before it.
    pub conv: Buffer,
    pub conv_bias: Buffer,
    /// For each head, the logarithm of the share of its state that is kept over a time step of 1.
    pub log_decay: Buffer,
    pub dt_bias: Buffer,
    /// For each head, the share of a token's value that goes straight to the output.
    pub skip: Buffer,
}

/// What a token writes at its key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// The difference between its value and what the key recalls.
    Delta,
    /// Its value.
    Mamba,
}

/// What some tokens' steps are made from.
pub struct StepInputs<'a> {
    pub conv_inputs: &'a Buffer,
    /// For each token, its own row of `conv_inputs` and then its ancestors'.
    pub taps: &'a [Vec<usize>],
    /// It sets each head's time step.
    pub dt: &'a Buffer,
    /// Under the delta rule, it sets how much each head writes.
    pub b: &'a Buffer,
}

/// The steps that a state goes through, in order.
pub struct Walk {
    pub visits: Vec<Visit>,
    /// Of the outputs. A visit writes each.
    pub rows: usize,
    /// Whether the state is left as it is after the last visit.
    pub keeps: bool,
}

pub struct Visit {
    pub step: usize,
    /// Whether it goes on from the state as it was before the walk.
    pub restarts: bool,
    /// Where its output goes, unless a later visit's takes its place.
    pub row: usize,
}

impl Recurrence {
    /// A step has a token's queries, keys and values, and then for each value head the share of its
    /// state that is kept, and for each the factor of what it writes.
    pub fn step_size(&self) -> usize {
        self.heads.conv_channels() + 2 * self.heads.values
    }

    pub fn require_inputs(&self, inputs: &StepInputs) -> Result<()> {
        let StepInputs { dt, b, .. } = inputs;
        let from = inputs.conv_inputs;
        let is_inside = |taps: &Vec<usize>| {
            taps.len() <= self.conv.rows() && taps.iter().all(|row| *row < from.rows())
        };
        let by_channel = [&self.conv, &self.conv_bias, from];
        let by_head = [&self.log_decay, &self.dt_bias, &self.skip, dt, b];
        let fit = inputs.taps.iter().all(is_inside)
            && [dt.rows(), b.rows()] == [inputs.taps.len(); 2]
            && by_channel.map(Buffer::columns) == [self.heads.conv_channels(); 3]
            && by_head.map(Buffer::columns) == [self.heads.values; 5];
        require_shapes(fit, "a convolution", &[from, dt, b])
    }

    pub fn require_walk(&self, state: &Buffer, steps: &Buffer, walk: &Walk) -> Result<()> {
        let is_inside = |visit: &Visit| visit.step < steps.rows() && visit.row < walk.rows;
        let fit = walk.visits.iter().all(is_inside)
            && walk.visits.first().is_some_and(|visit| visit.restarts)
            && self.heads.values.is_multiple_of(self.heads.keys)
            && self.skip.columns() == self.heads.values
            && state.shape() == [1, self.heads.state_size()]
            && steps.columns() == self.step_size();
        require_shapes(fit, "a recurrence", &[state, steps])
    }
}

impl Walk {
    /// Keeps these steps, and has an output for each.
    pub fn along(path: &[usize]) -> Self {
        let visit = |(row, step): (usize, &usize)| Visit {
            step: *step,
            restarts: row == 0,
            row,
        };
        Self {
            visits: path.iter().enumerate().map(visit).collect(),
            rows: path.len(),
            keeps: true,
        }
    }

    /// Keeps nothing, and has the output at the end of each path.
    pub fn branching(paths: &[Vec<usize>]) -> Self {
        // In this order a path often continues the one before it.
        let mut order = Vec::from_iter(0..paths.len());
        order.sort_by_key(|row| &paths[*row]);
        let mut visits = Vec::new();
        let mut taken: &[usize] = &[];
        for row in order {
            let path = &paths[row];
            let done = if path.starts_with(taken) {
                taken.len()
            } else {
                0
            };
            visits.extend((done..path.len()).map(|depth| Visit {
                step: path[depth],
                restarts: depth == 0,
                row,
            }));
            taken = path;
        }
        Self {
            visits,
            rows: paths.len(),
            keeps: false,
        }
    }
}

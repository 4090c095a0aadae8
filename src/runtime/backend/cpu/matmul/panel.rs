//! A product with many inputs. Each span of the weights is widened once, into a panel in the L2
//! cache. One tile of inputs at a time then stays in the L1 cache, while the panel streams past it.

#![allow(unsafe_code)]

use std::ops::Range;

use super::groups::{Groups, by_precision, loops_for};
use super::nibbles::{NIBBLES, STEP, for_each_nibble};
use super::reader::Reader;
use super::task::Task;
use super::tile::{SPAN, Tile, step_size};
use crate::checkpoint::Precision;
use crate::runtime::backend::simd::lanes::{CACHE_LINE, Lanes, prefetch};
use crate::runtime::backend::stored::Stored;

/// A tile is `W` weight rows by at most `X` input rows.
///
/// # Safety
///
/// Here and below: the CPU must have the instructions, the weights must be regular and have the
/// bytes for whole steps, and the task's results must be writable.
pub unsafe fn multiply<L: Lanes, const W: usize, const X: usize>(
    task: &Task<L>,
    groups: &mut Groups,
) {
    let weights = &task.weights;
    let height = weights.height();
    let tiles = height.div_ceil(W);
    let step = step_size::<L>(weights.precision.bits()).0;
    let mut panel = Vec::new();
    let mut totals = vec![[0.0; 4]; tiles * task.rows];
    // SAFETY: the caller's promise is passed on, and the steps and results are the task's own.
    unsafe {
        groups.read::<L>(weights);
        for column in (0..weights.columns).step_by(SPAN) {
            let steps = column / step..weights.columns.min(column + SPAN).div_ceil(step);
            by_precision!(loops_for(weights), precision => {
                widen::<L, W>(&Stored { precision, ..*weights }, groups, steps, &mut panel)
            }, E2m1 U4 U8 I8 E4m3 Bf16 F16 F32);
            times_inputs::<L, W, X>(task, &panel, column, &mut totals);
        }
        for (number, totals) in totals.chunks(tiles * X).enumerate() {
            for (tile, totals) in totals.chunks(totals.len() / tiles).enumerate() {
                task.write::<W>(totals, number * X, [tile * W, height]);
            }
        }
    }
}

/// Tile after tile, and in each step after step.
#[inline(always)]
unsafe fn widen<L: Lanes, const W: usize>(
    weights: &Stored,
    groups: &Groups,
    steps: Range<usize>,
    panel: &mut Vec<[L; W]>,
) {
    let (height, has_nibbles) = (weights.height(), weights.precision.bits() == 4);
    let per_step = if has_nibbles { STEP } else { 1 };
    let length = height.div_ceil(W) * steps.len() * per_step;
    panel.clear();
    panel.reserve(length);
    let mut out = panel.as_mut_ptr();
    // SAFETY: the caller's promise is passed on, and the loops write just `length` entries.
    unsafe {
        for first in (0..height).step_by(W) {
            let reader = Reader::<L, W>::new(weights, [first, height - 1], groups);
            for step in steps.clone() {
                if has_nibbles {
                    let kept = &mut [[L::splat(0.0); W]; 2];
                    for w in 0..W {
                        out.add(NIBBLES)
                            .cast::<L>()
                            .add(w)
                            .write(reader.scales(step, w));
                    }
                    for_each_nibble!(|n| out.add(n).write(reader.nibbles(step, n, kept)));
                } else {
                    out.write(reader.weights(step));
                }
                out = out.add(per_step);
            }
        }
        panel.set_len(length);
    }
}

unsafe fn times_inputs<L: Lanes, const W: usize, const X: usize>(
    task: &Task<L>,
    panel: &[[L; W]],
    column: usize,
    totals: &mut [[f32; 4]],
) {
    let tiles = totals.len() / task.rows;
    let has_nibbles = task.weights.precision.bits() == 4;
    let across = task.inputs.len() / task.rows;
    let (step_columns, step_vectors) = step_size::<L>(task.weights.precision.bits());
    let first = column / step_columns * step_vectors;
    let vectors = panel.len() / tiles;
    let mut weights = Ahead::of_weights(&task.weights, column, tiles * task.rows.div_ceil(X));
    for (inputs, totals) in task
        .inputs
        .chunks(X * across)
        .zip(totals.chunks_mut(X * tiles))
    {
        let rows = inputs.len() / across;
        let inputs = &inputs[first * rows..][..vectors * rows];
        let below = inputs.as_ptr().wrapping_add(X * across).cast();
        let ahead = [
            &mut weights,
            &mut Ahead::new(below, size_of_val(inputs), 0, 1, tiles),
        ];
        macro_rules! by_rows {
            ($($rows:literal)*) => {
                match rows {
                    $($rows if const { $rows <= X } => L::enter(
                        #[inline(always)]
                        || times_tile::<L, W, $rows>(panel, has_nibbles, inputs, ahead, totals),
                    ),)*
                    _ => unreachable!("no tile has more rows"),
                }
            };
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { by_rows!(1 2 3 4 5 6) }
    }
}

#[inline(always)]
unsafe fn times_tile<L: Lanes, const W: usize, const X: usize>(
    panel: &[[L; W]],
    has_nibbles: bool,
    inputs: &[L],
    mut ahead: [&mut Ahead; 2],
    totals: &mut [[f32; 4]],
) {
    let (inputs, totals) = (inputs.as_chunks::<X>().0, totals.as_chunks_mut::<X>().0);
    for (weights, totals) in panel.chunks_exact(panel.len() / totals.len()).zip(totals) {
        ahead.iter_mut().for_each(|ahead| ahead.prefetch());
        // SAFETY: the caller's promise is passed on.
        let new = || unsafe { Tile::<L, W, X>::new() };
        if has_nibbles {
            let mut tile = new();
            let steps = weights.as_chunks::<STEP>().0;
            for (weights, inputs) in steps.iter().zip(inputs.as_chunks().0) {
                let mut unscaled = tile.unscaled(inputs);
                for_each_nibble!(|n| unscaled.add(weights[n], &inputs[n]));
                tile.add_scaled(unscaled, |w| weights[NIBBLES][w]);
            }
            tile.end_span(totals);
        } else {
            let mut tile = new();
            for (weights, inputs) in weights.iter().zip(inputs) {
                tile.add(*weights, inputs);
            }
            tile.end_span(totals);
        }
    }
}

/// Stretches of memory that will soon be read, and are asked for bit by bit.
struct Ahead {
    start: *const u8,
    done: usize,
    length: usize,
    stride: usize,
    stretches: usize,
    lines_a_turn: usize,
}

impl Ahead {
    fn new(start: *const u8, length: usize, stride: usize, stretches: usize, turns: usize) -> Self {
        Self {
            start,
            done: 0,
            length,
            stride,
            stretches,
            lines_a_turn: (stretches * length.div_ceil(CACHE_LINE)).div_ceil(turns),
        }
    }

    /// The span after the one at `column`. After the last comes the first of the rows below, which
    /// this thread is likely to take.
    fn of_weights(weights: &Stored, column: usize, turns: usize) -> Self {
        let bytes = |columns: usize| columns * weights.precision.bits() / 8;
        let (start, columns) = match weights.columns.saturating_sub(column + SPAN) {
            0 => (weights.bytes.len(), weights.columns),
            left => (bytes(column + SPAN), left),
        };
        let start = weights.bytes.as_ptr().wrapping_add(start);
        let length = bytes(columns.min(SPAN)) + CACHE_LINE;
        Self::new(start, length, weights.row_bytes, weights.height(), turns)
    }

    #[inline(always)]
    fn prefetch(&mut self) {
        let mut lines = self.lines_a_turn;
        while lines > 0 && self.stretches > 0 {
            let now = lines.min((self.length - self.done).div_ceil(CACHE_LINE));
            let first = self.start.wrapping_add(self.done);
            (0..now).for_each(|line| prefetch(first.wrapping_add(line.wrapping_mul(CACHE_LINE))));
            lines -= now;
            self.done += now * CACHE_LINE;
            if self.done >= self.length {
                self.start = self.start.wrapping_add(self.stride);
                self.done = 0;
                self.stretches -= 1;
            }
        }
    }
}

//! A product with few inputs, which meet the weights as they are widened.

#![allow(unsafe_code)]

use super::groups::{Groups, by_precision, loops_for};
use super::nibbles::for_each_nibble;
use super::reader::Reader;
use super::task::Task;
use super::tile::{SPAN, Tile, step_size};
use crate::checkpoint::Precision;
use crate::runtime::backend::simd::lanes::Lanes;
use crate::runtime::backend::stored::Stored;

pub const MOST_TILE_ROWS: usize = 4;

/// The inputs are in tiles of `X` rows or `MOST_TILE_ROWS`, which go with `W` weight rows.
///
/// # Safety
///
/// Here and below: the CPU must have the instructions, the weights must be regular and have the
/// bytes for whole steps, and the task's results must be writable.
pub unsafe fn multiply<L: Lanes, const W: usize, const X: usize>(
    task: &Task<L>,
    groups: &mut Groups,
) {
    let most = X.min(MOST_TILE_ROWS);
    let across = task.inputs.len() / task.rows;
    for (number, inputs) in task.inputs.chunks(most * across).enumerate() {
        let first = number * most;
        // SAFETY: the caller's promise is passed on.
        unsafe {
            by_precision!(loops_for(&task.weights), precision => {
                let weights = &Stored { precision, ..task.weights };
                match most.min(task.rows - first) {
                    1 => tiles::<L, 4, 1>(task, weights, groups, first, inputs),
                    2 => tiles::<L, 4, 2>(task, weights, groups, first, inputs),
                    3 if const { X >= 3 } => tiles::<L, W, 3>(task, weights, groups, first, inputs),
                    4 if const { X >= 4 } => tiles::<L, W, 4>(task, weights, groups, first, inputs),
                    _ => unreachable!("no tile has more rows"),
                }
            }, E2m1 U4 U8 I8 E4m3 Bf16 F16 F32);
        }
    }
}

#[inline(always)]
unsafe fn tiles<L: Lanes, const W: usize, const X: usize>(
    task: &Task<L>,
    weights: &Stored,
    groups: &mut Groups,
    first_input: usize,
    inputs: &[L],
) {
    let (height, bits) = (weights.height(), weights.precision.bits());
    let (columns, vectors) = step_size::<L>(bits);
    let steps = SPAN / columns;
    for first in (0..height).step_by(W) {
        let mut totals = [[0.0; 4]; X];
        // SAFETY: the caller's promise is passed on, and the inputs are as long as the rows.
        unsafe {
            if bits <= 8 {
                groups.read::<L>(&task.weights.part(first, W.min(height - first)));
            }
            let reader = Reader::<L, W>::new(weights, [first, height - 1], groups);
            for (number, inputs) in inputs.as_chunks().0.chunks(steps * vectors).enumerate() {
                let mut step = number * steps;
                let mut tile = Tile::<L, W, X>::new();
                if bits == 4 {
                    for inputs in inputs.as_chunks().0 {
                        reader.prefetch(step);
                        let mut unscaled = tile.unscaled(inputs);
                        let kept = &mut [[L::splat(0.0); W]; 2];
                        for_each_nibble!(
                            |n| unscaled.add(reader.nibbles(step, n, kept), &inputs[n])
                        );
                        tile.add_scaled(
                            unscaled,
                            #[inline(always)]
                            |w| reader.scales(step, w),
                        );
                        step = step.wrapping_add(1);
                    }
                } else {
                    for inputs in inputs {
                        reader.prefetch(step);
                        tile.add(reader.weights(step), inputs);
                        step = step.wrapping_add(1);
                    }
                }
                tile.end_span(&mut totals);
            }
            task.write::<W>(&totals, first_input, [first, height]);
        }
    }
}

//! The inputs of a product, in the order in which tiles read them.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use super::nibbles::{self, EXCESS, INPUT_BOOST, NIBBLES};
use super::tile::step_size;
use crate::runtime::backend::simd::lanes::{Lanes, MOST_LANES};
use crate::runtime::backend::thread_pool;

/// Fewer inputs than this are not worth another thread.
const COPIED_TOGETHER: usize = 1 << 14;

/// In tiles of `height` rows, whose vectors take turns. A row is filled up to a whole step with
/// zeros.
///
/// # Safety
///
/// The CPU must have the instructions of `L`.
pub unsafe fn arrange<L: Lanes>(
    inputs: &[f32],
    columns: usize,
    height: usize,
    bits: usize,
) -> Vec<L> {
    let (step_columns, step_vectors) = step_size::<L>(bits);
    let across = columns.div_ceil(step_columns) * step_vectors;
    let vectors = inputs.len() / columns * across;
    let mut arranged = Vec::with_capacity(vectors);
    let together = COPIED_TOGETHER.div_ceil(columns).next_multiple_of(height);
    let room = arranged.spare_capacity_mut()[..vectors].chunks_mut(together * across);
    let mut tasks: Vec<_> = room.zip(inputs.chunks(together * columns)).collect();
    // SAFETY: the caller's promise is passed on.
    thread_pool::for_each(&mut tasks, |(room, inputs)| unsafe {
        let tiles = room.chunks_mut(height * across);
        for (room, rows) in tiles.zip(inputs.chunks(height * columns)) {
            L::enter(
                #[inline(always)]
                || match bits {
                    4 => tile::<L>(room, rows, columns, 4),
                    _ => tile::<L>(room, rows, columns, 32),
                },
            );
        }
    });
    // SAFETY: the tasks have written every step of every row.
    unsafe { arranged.set_len(vectors) };
    arranged
}

#[inline(always)]
unsafe fn tile<L: Lanes>(room: &mut [MaybeUninit<L>], rows: &[f32], columns: usize, bits: usize) {
    let height = rows.len() / columns;
    let (step_columns, step_vectors) = step_size::<L>(bits);
    for (x, row) in rows.chunks_exact(columns).enumerate() {
        let steps = room.chunks_exact_mut(step_vectors * height);
        for (room, mut values) in steps.zip(row.chunks(step_columns)) {
            let mut last;
            if values.len() < step_columns {
                last = [0.0; NIBBLES * MOST_LANES];
                last[..values.len()].copy_from_slice(values);
                values = &last;
            }
            // SAFETY: the caller promises the instructions, and `values` is a step long.
            unsafe {
                if bits != 4 {
                    room[x].write(L::load(values.as_ptr()));
                    continue;
                }
                let mut start = L::splat(0.0);
                for nibble in 0..NIBBLES {
                    let boosted = dealt::<L>(values, nibble).times(L::splat(INPUT_BOOST));
                    room[nibble * height + x].write(boosted);
                    start = start.add_product(boosted, L::splat(-EXCESS));
                }
                room[NIBBLES * height + x].write(start);
            }
        }
    }
}

/// The inputs for one vector in a step of 4-bit codes.
#[inline(always)]
unsafe fn dealt<L: Lanes>(values: &[f32], nibble: usize) -> L {
    let values = &values[..NIBBLES * L::COUNT][nibbles::column(nibble)..];
    let mut lanes = [0.0; MOST_LANES];
    for lane in 0..L::COUNT {
        lanes[lane] = values[nibbles::first_column(lane, L::COUNT)];
    }
    // SAFETY: the caller promises the instructions, and no vector has more lanes.
    unsafe { L::load(lanes.as_ptr()) }
}

//! Rows of `f32` times transposed matrices that stay in their stored precision.
//!
//! A result is summed in one order, whichever tile, panel or thread it falls in. A row's result is
//! thus the same to the bit however many rows go with it, which is what lets speculative output be
//! compared with plain output exactly.

#![allow(unsafe_code)]
#![allow(
    clippy::needless_range_loop,
    reason = "the loops are unrolled into registers"
)]

mod direct;
mod groups;
mod inputs;
mod nibbles;
mod panel;
mod reader;
mod task;
#[cfg(test)]
mod tests;
mod tile;

use std::cell::OnceCell;

use self::groups::Groups;
use self::task::Task;
use crate::checkpoint::Precision;
use crate::runtime::backend::simd::instructions::{Instructions, Kernel};
use crate::runtime::backend::simd::lanes::{Lanes, prefetch};
use crate::runtime::backend::stored::Stored;
use crate::runtime::backend::thread_pool;
use crate::runtime::rows::chunks;

/// Weight rows in one task: a multiple of every tile's height, and few enough for the L2 cache.
const TASK_ROWS: usize = 48;
/// The most input rows that go through the weights together, so that they stay in the L3 cache.
const INPUT_BLOCK: usize = 320;
/// For up to so many input rows, widening the weights again for each tile costs less than a panel.
const FEW_FOR_FLOATS: usize = 24;
const FEW_FOR_CODES: usize = 8;
const PAGE_BYTES: usize = 4096;

/// A result for each matrix, with a row for each row of `inputs`. The matrices have the same
/// columns, and share one fork of the threads.
pub fn multiply(with: Instructions, inputs: &[f32], matrices: &[Stored]) -> Vec<Vec<f32>> {
    let columns = matrices[0].columns;
    assert!(
        matrices.iter().all(|matrix| matrix.columns == columns)
            && inputs.len().is_multiple_of(columns)
    );
    with.run(Product { inputs, matrices })
}

struct Product<'a> {
    inputs: &'a [f32],
    matrices: &'a [Stored<'a>],
}

impl Kernel for Product<'_> {
    type Output = Vec<Vec<f32>>;

    /// A tile's sums, its weights and one input fill the registers.
    unsafe fn run<L: Lanes>(self) -> Vec<Vec<f32>> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if const { L::REGISTERS >= 32 } {
                self.in_tiles::<L, 4, 6>()
            } else if const { L::REGISTERS >= 16 } {
                self.in_tiles::<L, 3, 4>()
            } else {
                self.in_tiles::<L, 2, 2>()
            }
        }
    }
}

impl Product<'_> {
    unsafe fn in_tiles<L: Lanes, const W: usize, const X: usize>(self) -> Vec<Vec<f32>> {
        let Self { inputs, matrices } = self;
        let columns = matrices[0].columns;
        let rows = inputs.len() / columns;
        let is_direct = matrices
            .iter()
            .all(|matrix| rows <= matrix.scales.map_or(FEW_FOR_FLOATS, |_| FEW_FOR_CODES));
        let tile_rows = if is_direct {
            X.min(direct::MOST_TILE_ROWS)
        } else {
            X
        };
        let arranged = [OnceCell::new(), OnceCell::new()];
        let blocks = rows.div_ceil(INPUT_BLOCK).max(1);
        let block_size = rows.div_ceil(blocks).max(1).next_multiple_of(X);

        // Left unwritten, since one thread would fill them while the others wait.
        let room = |matrix: &Stored| Vec::with_capacity(rows * matrix.height());
        let mut results: Vec<Vec<f32>> = matrices.iter().map(room).collect();
        let mut tasks = Vec::new();
        for (block, block_rows) in chunks(rows, block_size) {
            for (matrix, result) in matrices.iter().zip(&mut results) {
                let bits = read_as(matrix).bits();
                // SAFETY: the caller's promise is passed on.
                let arrange = || unsafe { inputs::arrange::<L>(inputs, columns, tile_rows, bits) };
                let inputs = arranged[usize::from(bits == 4)].get_or_init(arrange);
                let across = inputs.len() / rows;
                let out_stride = matrix.height();
                let out = result.as_mut_ptr().wrapping_add(block * out_stride);
                let task = |(first, height)| Task {
                    inputs: &inputs[block * across..][..block_rows * across],
                    rows: block_rows,
                    weights: matrix.part(first, height),
                    out: out.wrapping_add(first),
                    out_stride,
                };
                tasks.extend(chunks(out_stride, TASK_ROWS).map(task));
            }
        }
        // SAFETY: the caller promises the instructions. Each task's results lie inside `results`,
        // which has room for `rows` rows of `out_stride` and waits untouched.
        thread_pool::for_each(&mut tasks, |task| unsafe {
            run::<L, W, X>(task, is_direct)
        });
        for (result, matrix) in results.iter_mut().zip(matrices) {
            // SAFETY: the tasks cover every input row and weight row, and have written each result.
            unsafe { result.set_len(rows * matrix.height()) };
        }
        results
    }
}

/// # Safety
///
/// The CPU must have the instructions of `L`, and the task's results must be writable.
unsafe fn run<L: Lanes, const W: usize, const X: usize>(task: &Task<L>, is_direct: bool) {
    // Finding a page is slow, above all on a virtual machine. This way all are sought at once. With
    // 4-bit codes there is arithmetic enough to hide it.
    if task.weights.precision.bits() > 4 {
        let pages = task.weights.bytes.chunks(PAGE_BYTES);
        pages.for_each(|page| prefetch(page.as_ptr()));
    }
    let mut copy = Vec::new();
    let weights = readable::<L>(task.weights, &mut copy);
    let task = &Task { weights, ..*task };
    // SAFETY: the caller's promise is passed on, and the weights are now as both ways need them.
    Groups::with::<L>(&weights, |groups| unsafe {
        match is_direct {
            true => direct::multiply::<L, W, X>(task, groups),
            false => panel::multiply::<L, W, X>(task, groups),
        }
    });
}

fn read_as(matrix: &Stored) -> Precision {
    if groups::is_regular(matrix) {
        matrix.precision
    } else {
        Precision::F32
    }
}

/// The same weights, regular and with the bytes for whole steps in each row. Few need `copy`.
fn readable<'a, L: Lanes>(weights: Stored<'a>, copy: &'a mut Vec<u8>) -> Stored<'a> {
    let is_regular = groups::is_regular(&weights);
    let precision = read_as(&weights);
    let bits = precision.bits();
    let filled = weights
        .columns
        .next_multiple_of(tile::step_size::<L>(bits).0);
    if is_regular && filled == weights.columns {
        assert!(weights.row_bytes >= filled * bits / 8);
        return weights;
    }
    let row_bytes = filled * bits / 8;
    copy.reserve(weights.height() * row_bytes);
    for row in 0..weights.height() {
        if is_regular {
            copy.extend(&weights.row(row)[..(weights.columns * bits).div_ceil(8)]);
        } else {
            let widened = weights.part(row, 1).widen();
            copy.extend(widened.into_iter().flat_map(f32::to_le_bytes));
        }
        copy.resize((row + 1) * row_bytes, 0);
    }
    Stored {
        bytes: copy,
        precision,
        columns: weights.columns,
        row_bytes,
        scales: weights.scales.filter(|_| is_regular),
    }
}

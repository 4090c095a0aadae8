//! Rows of `f32` times transposed matrices that stay in their stored precision.
//!
//! Each result has one accumulator, fed in one order, whichever tile or thread it falls in. A
//! row's result is thus the same to the bit however many rows go with it, which is what lets
//! speculative output be compared with plain output exactly.

#![allow(unsafe_code)]

use std::cell::LazyCell;

use super::tile::{CACHE_LINE, INPUT_BOOST, Tile};
use crate::checkpoint::Precision;
use crate::runtime::backend::simd::instructions::{Instructions, Set};
use crate::runtime::backend::simd::lanes::{Lanes, Portable, prefetch};
use crate::runtime::backend::stored::Stored;
use crate::runtime::backend::thread_pool;
use crate::runtime::rows::chunks;

/// Weight rows in one task: a multiple of every tile's height, and few enough for the L2 cache.
const TASK_ROWS: usize = 48;
/// Input rows that go through the weights together: a multiple of every tile's width.
const INPUT_BLOCK: usize = 264;
/// Fewer inputs than this are not worth another thread.
const COPIED_TOGETHER: usize = 1 << 14;
const PAGE_BYTES: usize = 4096;

/// Some rows of a matrix, times some inputs.
struct Task<'a> {
    inputs: &'a [f32],
    weights: Stored<'a>,
    /// The result of the first input and the first of these weight rows.
    out: *mut f32,
    /// From one input's results to the next's.
    out_stride: usize,
}

// SAFETY: no two tasks have the same input row and weight row, so none writes another's results.
unsafe impl Send for Task<'_> {}

/// Inputs that begin at a cache line, since a load that straddles two lines costs two.
struct Aligned {
    copy: Vec<f32>,
    padding: usize,
}

impl Aligned {
    fn new(inputs: &[f32], factor: f32) -> Self {
        let mut copy: Vec<f32> = Vec::with_capacity(inputs.len() + CACHE_LINE);
        let padding = (copy.as_ptr() as usize).wrapping_neg() % CACHE_LINE / size_of::<f32>();
        copy.resize(padding, 0.0);
        let room = copy.spare_capacity_mut().chunks_mut(COPIED_TOGETHER);
        let mut tasks: Vec<_> = room.zip(inputs.chunks(COPIED_TOGETHER)).collect();
        thread_pool::for_each(&mut tasks, |(room, inputs)| {
            for (place, input) in room.iter_mut().zip(*inputs) {
                place.write(input * factor);
            }
        });
        // SAFETY: the capacity holds the padding and the inputs, and each input has been written.
        unsafe { copy.set_len(padding + inputs.len()) };
        Self { copy, padding }
    }

    fn values(&self) -> &[f32] {
        &self.copy[self.padding..]
    }
}

/// A result for each matrix, with a row for each row of `inputs`. The matrices have the same
/// columns, and share one fork of the threads.
pub fn multiply(with: Instructions, inputs: &[f32], matrices: &[Stored]) -> Vec<Vec<f32>> {
    let columns = matrices[0].columns;
    assert!(
        matrices.iter().all(|matrix| matrix.columns == columns)
            && inputs.len().is_multiple_of(columns)
    );
    let rows = inputs.len() / columns;

    let plain = LazyCell::new(|| Aligned::new(inputs, 1.0));
    let boosted = LazyCell::new(|| Aligned::new(inputs, INPUT_BOOST));

    // Left unwritten, since one thread would fill them while the others wait.
    let room = |matrix: &Stored| Vec::with_capacity(rows * matrix.height());
    let mut results: Vec<Vec<f32>> = matrices.iter().map(room).collect();
    let mut tasks = Vec::new();
    for (block, block_rows) in chunks(rows, INPUT_BLOCK) {
        for (matrix, result) in matrices.iter().zip(&mut results) {
            let inputs = match matrix.precision {
                Precision::E4m3 => boosted.values(),
                _ => plain.values(),
            };
            let out_stride = matrix.height();
            let out = result.as_mut_ptr().wrapping_add(block * out_stride);
            tasks.extend(chunks(out_stride, TASK_ROWS).map(|(first, height)| Task {
                inputs: &inputs[block * columns..][..block_rows * columns],
                weights: matrix.part(first, height),
                out: out.wrapping_add(first),
                out_stride,
            }));
        }
    }
    // SAFETY: an `Instructions` is only made for a set that the CPU has. Each task's results lie
    // inside `results`, which has room for `rows` rows of `out_stride` and waits untouched.
    thread_pool::for_each(&mut tasks, |task| unsafe {
        match with.set() {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => avx512(task),
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => avx2(task),
            Set::Portable => by_precision::<Portable, 2, 2>(task),
        }
    });
    for (result, matrix) in results.iter_mut().zip(matrices) {
        // SAFETY: the tasks cover every input row and weight row, and have written each result.
        unsafe { result.set_len(rows * matrix.height()) };
    }
    results
}

/// Four weight rows by six input rows fill the 32 registers.
///
/// # Safety
///
/// Here and below: the CPU must have the instructions, and the task's results must be writable.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx2,fma,f16c")]
unsafe fn avx512(task: &Task) {
    // SAFETY: the caller's promise is passed on.
    unsafe { by_precision::<std::arch::x86_64::__m512, 4, 6>(task) }
}

/// Three weight rows by four input rows fill the 16 registers.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c")]
unsafe fn avx2(task: &Task) {
    // SAFETY: the caller's promise is passed on.
    unsafe { by_precision::<std::arch::x86_64::__m256, 3, 4>(task) }
}

/// Makes the precision a constant in each inlined copy of the loops.
#[inline(always)]
unsafe fn by_precision<L: Lanes, const W: usize, const MOST_X: usize>(task: &Task) {
    // Finding a page is slow, above all on a virtual machine. This way all are sought at once.
    task.weights
        .bytes
        .chunks(PAGE_BYTES)
        .for_each(|page| prefetch(page.as_ptr()));
    // SAFETY: the caller's promise is passed on.
    unsafe {
        match task.weights.precision {
            Precision::E4m3 => by_inputs::<L, W, MOST_X>(task, Precision::E4m3),
            Precision::Bf16 => by_inputs::<L, W, MOST_X>(task, Precision::Bf16),
            Precision::F16 => by_inputs::<L, W, MOST_X>(task, Precision::F16),
            Precision::F32 => by_inputs::<L, W, MOST_X>(task, Precision::F32),
            _ => {
                let widened = task.weights.widen().into_iter();
                let bytes: Vec<u8> = widened.flat_map(f32::to_le_bytes).collect();
                let weights = Stored {
                    bytes: &bytes,
                    row_bytes: 4 * task.weights.columns,
                    scales: None,
                    ..task.weights
                };
                by_inputs::<L, W, 1>(&Task { weights, ..*task }, Precision::F32);
            }
        }
    }
}

/// A few inputs at a time stay in the L1 cache, while the weights stream past them.
#[inline(always)]
unsafe fn by_inputs<L: Lanes, const W: usize, const MOST_X: usize>(
    task: &Task,
    precision: Precision,
) {
    let rows = task.inputs.len() / task.weights.columns;
    for first in (0..rows).step_by(MOST_X) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match MOST_X.min(rows - first) {
                1 => tiles::<L, W, 1>(task, precision, first),
                2 => tiles::<L, W, 2>(task, precision, first),
                3 => tiles::<L, W, 3>(task, precision, first),
                4 => tiles::<L, W, 4>(task, precision, first),
                5 => tiles::<L, W, 5>(task, precision, first),
                _ => tiles::<L, W, 6>(task, precision, first),
            }
        }
    }
}

/// `X` input rows from `first_input` on, times the task's weight rows, `W` at a time.
#[inline(always)]
unsafe fn tiles<L: Lanes, const W: usize, const X: usize>(
    task: &Task,
    precision: Precision,
    first_input: usize,
) {
    let weights = Stored {
        precision,
        ..task.weights
    };
    let height = weights.height();
    let mut tile = Tile::<W, X>::new(weights, &task.inputs[first_input * weights.columns..]);
    let outs: [*mut f32; X] =
        std::array::from_fn(|x| task.out.wrapping_add((first_input + x) * task.out_stride));
    for first in (0..height).step_by(W) {
        tile.move_to(first, height - 1);
        // SAFETY: the caller promises the instructions. The results that are written are those of
        // the task's own inputs and weight rows.
        unsafe {
            let totals = tile.multiply::<L>();
            for (out, totals) in outs.iter().zip(&totals) {
                let out = out.add(first);
                match height - first {
                    rest if rest < W => out.copy_from_nonoverlapping(totals.as_ptr(), rest),
                    _ => out.copy_from_nonoverlapping(totals.as_ptr(), W),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::runtime::backend::stored::Scales;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn every_kernel_is_right_and_a_row_does_not_depend_on_the_others(
            rows in prop_oneof![9 => 1..30usize, 1 => 250..270usize],
            outputs in 1..110usize,
            columns in 1..70usize,
            precision in prop::sample::select(&[
                Precision::E4m3, Precision::Bf16, Precision::F16, Precision::F32,
            ]),
            group in 1..70usize,
            seed: u64,
        ) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let inputs: Vec<f32> = (0..rows * columns).map(|_| rng.f32() - 0.5).collect();
            // Every precision holds the value of an FP8 code exactly.
            let mut code = || Precision::E4m3.widen(&[rng.u8(..0x7f) | rng.u8(..2) << 7]);
            let mut values: Vec<f32> = (0..outputs * columns).map(|_| code()).collect();
            // An odd address, as a safetensors file may have.
            let bytes = [vec![0], precision.narrow(&values)].concat();
            // Five rows share their scales.
            let across = columns.div_ceil(group);
            let starts: Vec<usize> = (0..outputs).map(|row| row / 5 * across).collect();
            let scales: Vec<f32> = (0..outputs * across).map(|_| rng.f32()).collect();
            let is_packed = precision == Precision::E4m3;
            if is_packed {
                for (at, value) in values.iter_mut().enumerate() {
                    *value *= scales[starts[at / columns] + at % columns / group];
                }
            }
            let scales = Precision::F32.narrow(&scales);
            let scales = is_packed.then_some(Scales { bytes: &scales, precision: Precision::F32, factor: 1.0, zeros: None, starts: &starts, group });
            let weights = Stored { bytes: &bytes[1..], precision, columns, row_bytes: columns * precision.bytes(), scales };
            prop_assert_eq!(&weights.widen(), &values);

            for kernel in Instructions::available() {
                let together = multiply(kernel, &inputs, &[weights]).remove(0);
                prop_assert_eq!(together.len(), rows * outputs);
                for (input, results) in inputs.chunks(columns).zip(together.chunks(outputs)) {
                    prop_assert_eq!(&multiply(kernel, input, &[weights, weights])[1], results, "{:?}", kernel);
                    for (weight, result) in values.chunks(columns).zip(results) {
                        let products = weight.iter().zip(input).map(|(w, x)| f64::from(w * x));
                        let size: f64 = products.clone().map(f64::abs).sum();
                        let error = (products.sum::<f64>() - f64::from(*result)).abs();
                        prop_assert!(error <= 2e-6 * size, "{:?} is off by {}", kernel, error);
                    }
                }
            }
        }
    }
}

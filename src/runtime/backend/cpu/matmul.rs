//! Rows of `f32` times transposed matrices that stay in their stored precision.
//!
//! Each result has one accumulator, fed in one order, whichever tile or thread it falls in. A
//! row's result is thus the same to the bit however many rows go with it, which is what lets
//! speculative output be compared with plain output exactly.

#![allow(unsafe_code)]

use crate::checkpoint::Precision;
use crate::runtime::backend::simd::instructions::{Instructions, Set};
use crate::runtime::backend::simd::lanes::{Lanes, Portable, prefetch};
use crate::runtime::backend::stored::Stored;
use crate::runtime::backend::thread_pool;

/// Weight rows in one task: a multiple of every tile's height, and few enough for the L2 cache.
const TASK_ROWS: usize = 48;
/// Input rows that go through the weights together: a multiple of every tile's width.
const INPUT_BLOCK: usize = 264;
const CACHE_LINE: usize = 64;
const PAGE_BYTES: usize = 4096;
/// How far beyond the next tile weights are asked for, so that memory has time to answer.
const LEAD_BYTES: usize = 2048;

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

/// A result for each matrix, with a row for each row of `inputs`. The matrices have one width, and
/// share one fork of the threads.
pub fn multiply(with: Instructions, inputs: &[f32], matrices: &[Stored]) -> Vec<Vec<f32>> {
    let columns = matrices[0].columns;
    assert!(
        matrices.iter().all(|matrix| matrix.columns == columns)
            && inputs.len().is_multiple_of(columns)
    );
    let rows = inputs.len() / columns;

    // A load that straddles two cache lines costs two.
    let mut copy = Vec::with_capacity(inputs.len() + CACHE_LINE);
    let padding = (copy.as_ptr() as usize).wrapping_neg() % CACHE_LINE / size_of::<f32>();
    copy.resize(padding, 0.0);
    copy.extend_from_slice(inputs);

    // Left unwritten, since one thread would fill them while the others wait.
    let room = |matrix: &Stored| Vec::with_capacity(rows * matrix.height());
    let mut results: Vec<Vec<f32>> = matrices.iter().map(room).collect();
    let mut tasks = Vec::new();
    for (block, inputs) in copy[padding..].chunks(INPUT_BLOCK * columns).enumerate() {
        for (matrix, result) in matrices.iter().zip(&mut results) {
            let (out_stride, row_bytes) = (matrix.height(), matrix.row_bytes());
            let parts = matrix.bytes[..out_stride * row_bytes].chunks(TASK_ROWS * row_bytes);
            tasks.extend(parts.enumerate().map(|(part, bytes)| {
                Task {
                    inputs,
                    weights: Stored { bytes, ..*matrix },
                    out: (result.as_mut_ptr())
                        .wrapping_add(block * INPUT_BLOCK * out_stride + part * TASK_ROWS),
                    out_stride,
                }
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
    (task.weights.bytes.chunks(PAGE_BYTES)).for_each(|page| prefetch(page.as_ptr()));
    // SAFETY: the caller's promise is passed on.
    unsafe {
        match task.weights.precision {
            Precision::Bf16 => by_inputs::<L, W, MOST_X>(task, Precision::Bf16),
            Precision::F16 => by_inputs::<L, W, MOST_X>(task, Precision::F16),
            Precision::F32 => by_inputs::<L, W, MOST_X>(task, Precision::F32),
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
#[allow(
    clippy::needless_range_loop,
    reason = "the loops are unrolled into registers"
)]
unsafe fn tiles<L: Lanes, const W: usize, const X: usize>(
    task: &Task,
    precision: Precision,
    first_input: usize,
) {
    let weights = Stored {
        precision,
        ..task.weights
    };
    let (columns, row_bytes, height) = (weights.columns, weights.row_bytes(), weights.height());
    let inputs = &task.inputs[first_input * columns..][..X * columns];
    let whole = columns - columns % L::COUNT;

    for first in (0..height).step_by(W) {
        // Past the last row it is taken again, and those results are dropped.
        let mut stored = [&[][..]; W];
        for w in 0..W {
            stored[w] = &weights.bytes[(first + w).min(height - 1) * row_bytes..][..row_bytes];
        }
        let ahead = stored[W - 1].as_ptr_range().end.wrapping_add(LEAD_BYTES);

        // SAFETY: the caller promises the instructions. The slices were just cut to whole rows, and
        // `column + COUNT <= whole <= columns`, so each load stays inside its row. The results that
        // are written are those of the task's own inputs and weight rows.
        unsafe {
            let mut sums = [[L::zero(); 4]; X];
            let mut column = 0;
            while column < whole {
                let offset = column * precision.bytes();
                // The CPU's own prefetcher loses track of rows that are read side by side.
                for line in (0..W * L::COUNT * precision.bytes()).step_by(CACHE_LINE) {
                    prefetch(ahead.wrapping_add(W * offset + line));
                }
                let mut widened = [L::zero(); W];
                for w in 0..W {
                    widened[w] = L::widen(precision, stored[w].as_ptr().add(offset));
                }
                for x in 0..X {
                    let input = L::load(inputs.as_ptr().add(x * columns + column));
                    for w in 0..W {
                        sums[x][w] = sums[x][w].add_product(widened[w], input);
                    }
                }
                column += L::COUNT;
            }
            let mut totals = [[0.0; 4]; X];
            for x in 0..X {
                totals[x] = L::sums(sums[x]);
            }
            for column in whole..columns {
                for w in 0..W {
                    let weight = precision.widen(&stored[w][column * precision.bytes()..]);
                    for x in 0..X {
                        totals[x][w] += weight * inputs[x * columns + column];
                    }
                }
            }
            for x in 0..X {
                let out = task.out.add((first_input + x) * task.out_stride + first);
                match height - first {
                    rest if rest < W => out.copy_from_nonoverlapping(totals[x].as_ptr(), rest),
                    _ => out.copy_from_nonoverlapping(totals[x].as_ptr(), W),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn store(values: &[f32], precision: Precision) -> Vec<u8> {
        let bytes = |value: &f32| match precision {
            Precision::Bf16 => bf16::from_f32(*value).to_le_bytes().to_vec(),
            Precision::F16 => f16::from_f32(*value).to_le_bytes().to_vec(),
            Precision::F32 => value.to_le_bytes().to_vec(),
        };
        values.iter().flat_map(bytes).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn every_kernel_is_right_and_a_row_does_not_depend_on_the_others(
            rows in prop_oneof![9 => 1..30usize, 1 => 250..270usize],
            outputs in 1..110usize,
            columns in 1..70usize,
            precision in prop::sample::select(&[Precision::Bf16, Precision::F16, Precision::F32]),
            seed: u64,
        ) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let inputs: Vec<f32> = (0..rows * columns).map(|_| rng.f32() - 0.5).collect();
            // Every precision holds these exactly.
            let values: Vec<f32> =
                (0..outputs * columns).map(|_| f32::from(rng.i8(..)) / 128.0).collect();
            // An odd address, as a safetensors file may have.
            let bytes = [vec![0], store(&values, precision)].concat();
            let weights = Stored { bytes: &bytes[1..], precision, columns };

            for kernel in Instructions::available() {
                let together = multiply(kernel, &inputs, &[weights]).remove(0);
                prop_assert_eq!(together.len(), rows * outputs);
                for (input, results) in inputs.chunks(columns).zip(together.chunks(outputs)) {
                    prop_assert_eq!(&multiply(kernel, input, &[weights, weights])[1], results, "{:?}", kernel);
                    for (weight, result) in values.chunks(columns).zip(results) {
                        let products = weight.iter().zip(input).map(|(w, x)| f64::from(w * x));
                        let error = (products.sum::<f64>() - f64::from(*result)).abs();
                        prop_assert!(error < 1e-5, "{:?} is off by {}", kernel, error);
                    }
                }
            }
        }
    }
}

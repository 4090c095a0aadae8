//! Rows of `f32` times a transposed matrix that stays in its stored precision.
//!
//! Each result has one accumulator, fed in one order, whichever tile or thread it falls in. A
//! row's result is thus the same to the bit however many rows go with it, which is what lets
//! speculative output be compared with plain output exactly.

#![allow(unsafe_code)]

use std::sync::LazyLock;

use rayon::prelude::*;

pub use super::lanes::Precision;
use super::lanes::{Lanes, Portable, prefetch};

/// Weight rows in one thread's task: a multiple of every tile's height.
const TASK_ROWS: usize = 48;
/// Input rows that go through the weights together, few enough to stay in the L2 cache.
const INPUT_BLOCK: usize = 48;
const CACHE_LINE: usize = 64;

#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub bytes: &'a [u8],
    pub precision: Precision,
    pub columns: usize,
}

/// An instruction set that this CPU was seen to have.
#[derive(Clone, Copy, Debug)]
pub struct Kernel(Instructions);

#[derive(Clone, Copy, Debug)]
enum Instructions {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

impl Matrix<'_> {
    pub fn row_bytes(&self) -> usize {
        self.columns * self.precision.bytes()
    }
}

impl Kernel {
    /// The fastest first.
    fn available() -> Vec<Self> {
        let mut found = Vec::new();
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") {
                found.extend(has!("avx512f").then_some(Self(Instructions::Avx512)));
                found.push(Self(Instructions::Avx2));
            }
        }
        found.extend([Self(Instructions::Portable)]);
        found
    }

    pub fn best() -> Self {
        static BEST: LazyLock<Kernel> = LazyLock::new(|| Kernel::available()[0]);
        *BEST
    }

    pub fn name(self) -> String {
        format!("{:?}", self.0).to_lowercase()
    }

    /// `inputs` holds rows of `weights.columns` values; so does the result, of one per weight row.
    pub fn multiply(self, inputs: &[f32], weights: Matrix) -> Vec<f32> {
        let outputs = weights.bytes.len() / weights.row_bytes();
        let mut result = Vec::with_capacity(inputs.len() / weights.columns * outputs);
        for block in inputs.chunks(INPUT_BLOCK * weights.columns) {
            // Transposed, so that each task owns one contiguous piece.
            let rows = block.len() / weights.columns;
            let mut transposed = vec![0.0; outputs * rows];
            (transposed.par_chunks_mut(TASK_ROWS * rows))
                .zip(weights.bytes.par_chunks(TASK_ROWS * weights.row_bytes()))
                .for_each(|(out, bytes)| self.run(block, Matrix { bytes, ..weights }, out));
            for row in 0..rows {
                result.extend(transposed[row..].iter().step_by(rows));
            }
        }
        result
    }

    fn run(self, inputs: &[f32], weights: Matrix, out: &mut [f32]) {
        // SAFETY: a `Kernel` is only made for instructions that the CPU has.
        unsafe {
            match self.0 {
                #[cfg(target_arch = "x86_64")]
                Instructions::Avx512 => avx512(inputs, weights, out),
                #[cfg(target_arch = "x86_64")]
                Instructions::Avx2 => avx2(inputs, weights, out),
                Instructions::Portable => by_precision::<Portable, 1>(inputs, weights, out),
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx2,fma,f16c")]
fn avx512(inputs: &[f32], weights: Matrix, out: &mut [f32]) {
    // SAFETY: this function's own features are the ones that the lanes need.
    unsafe { by_precision::<std::arch::x86_64::__m512, 4>(inputs, weights, out) }
}

/// Three weight rows by four input rows fill the 16 registers.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c")]
fn avx2(inputs: &[f32], weights: Matrix, out: &mut [f32]) {
    // SAFETY: this function's own features are the ones that the lanes need.
    unsafe { by_precision::<std::arch::x86_64::__m256, 3>(inputs, weights, out) }
}

/// Makes the precision a constant in each inlined copy of the loops.
///
/// # Safety
///
/// Here and below: the CPU must have the instructions of `L`.
#[inline(always)]
unsafe fn by_precision<L: Lanes, const W: usize>(inputs: &[f32], weights: Matrix, out: &mut [f32]) {
    let fixed = |precision| Matrix {
        precision,
        ..weights
    };
    // SAFETY: the caller's promise is passed on.
    unsafe {
        match weights.precision {
            Precision::Bf16 => strips::<L, W>(inputs, fixed(Precision::Bf16), out),
            Precision::F16 => strips::<L, W>(inputs, fixed(Precision::F16), out),
            Precision::F32 => strips::<L, W>(inputs, fixed(Precision::F32), out),
        }
    }
}

/// Takes the weights `W` rows at a time, and those left over one by one.
#[inline(always)]
unsafe fn strips<L: Lanes, const W: usize>(inputs: &[f32], weights: Matrix, out: &mut [f32]) {
    let (rows, row_bytes) = (inputs.len() / weights.columns, weights.row_bytes());
    let (count, mut next) = (weights.bytes.len() / row_bytes, 0);
    while next < count {
        let bytes = &weights.bytes[next * row_bytes..];
        let (strip, out) = (Matrix { bytes, ..weights }, &mut out[next * rows..]);
        // SAFETY: the caller's promise is passed on.
        next += unsafe {
            match count - next >= W {
                true => tiles::<L, W>(inputs, strip, out),
                false => tiles::<L, 1>(inputs, strip, out),
            }
        };
    }
}

/// Takes all the inputs through the first `W` weight rows, and returns `W`.
#[inline(always)]
unsafe fn tiles<L: Lanes, const W: usize>(inputs: &[f32], strip: Matrix, out: &mut [f32]) -> usize {
    let rows = inputs.len() / strip.columns;
    for first in (0..rows).step_by(4) {
        let (inputs, out) = (&inputs[first * strip.columns..], &mut out[first..]);
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match rows - first {
                1 => tile::<L, W, 1>(inputs, strip, out, rows),
                2 => tile::<L, W, 2>(inputs, strip, out, rows),
                3 => tile::<L, W, 3>(inputs, strip, out, rows),
                _ => tile::<L, W, 4>(inputs, strip, out, rows),
            }
        }
    }
    W
}

/// The first `W` weight rows times the first `X` input rows.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "the loops are unrolled into registers"
)]
unsafe fn tile<L: Lanes, const W: usize, const X: usize>(
    inputs: &[f32],
    strip: Matrix,
    out: &mut [f32],
    out_stride: usize,
) {
    let (precision, columns) = (strip.precision, strip.columns);
    let (inputs, stored) = (
        &inputs[..X * columns],
        &strip.bytes[..W * strip.row_bytes()],
    );
    let whole = columns - columns % L::COUNT;
    let at = |w: usize, column: usize| (w * columns + column) * precision.bytes();
    let next_strip = stored.as_ptr_range().end;

    // SAFETY: the caller promises the instructions. The slices were just cut to X and W rows, and
    // `column + COUNT <= whole <= columns`, so each load stays inside its row.
    let totals = unsafe {
        let mut sums = [[L::zero(); X]; W];
        let mut column = 0;
        while column < whole {
            // The CPU's own prefetcher loses track of rows that are read side by side.
            for line in (0..W * L::COUNT * precision.bytes()).step_by(CACHE_LINE) {
                prefetch(next_strip.wrapping_add(W * at(0, column) + line));
            }
            let mut weights = [L::zero(); W];
            for w in 0..W {
                weights[w] = L::widen(precision, stored.as_ptr().add(at(w, column)));
            }
            for x in 0..X {
                let input = L::load(inputs.as_ptr().add(x * columns + column));
                for w in 0..W {
                    sums[w][x] = sums[w][x].add_product(weights[w], input);
                }
            }
            column += L::COUNT;
        }
        let mut totals = [[0.0; X]; W];
        for w in 0..W {
            for x in 0..X {
                totals[w][x] = sums[w][x].sum();
            }
        }
        totals
    };
    for w in 0..W {
        let out = &mut out[w * out_stride..][..X];
        out.copy_from_slice(&totals[w]);
        for column in whole..columns {
            let weight = precision.widen(&stored[at(w, column)..]);
            for x in 0..X {
                out[x] += weight * inputs[x * columns + column];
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
            rows in 1..60usize,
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
            let weights = Matrix { bytes: &bytes[1..], precision, columns };

            for kernel in Kernel::available() {
                let together = kernel.multiply(&inputs, weights);
                prop_assert_eq!(together.len(), rows * outputs);
                for (input, results) in inputs.chunks(columns).zip(together.chunks(outputs)) {
                    prop_assert_eq!(&kernel.multiply(input, weights), results, "{:?}", kernel);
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

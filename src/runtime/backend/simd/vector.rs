//! Arithmetic on rows, written so that the compiler can use vectors without reordering anything.

use super::instructions::vectorised;
use crate::checkpoint::spec::Activation;
use crate::runtime::backend::rotation::Rotation;
use crate::runtime::backend::thread_pool;

const LANES: usize = 16;
/// Less work than this is not worth another thread.
const TASK_VALUES: usize = 1 << 14;

/// Folds `LANES` running values into one.
#[inline(always)]
fn fold(lanes: [f32; LANES], combine: impl Fn(f32, f32) -> f32) -> f32 {
    let eight: [f32; 8] = std::array::from_fn(|i| combine(lanes[i], lanes[i + 8]));
    let four: [f32; 4] = std::array::from_fn(|i| combine(eight[i], eight[i + 4]));
    combine(combine(four[0], four[2]), combine(four[1], four[3]))
}

#[inline(always)]
pub fn sum_by(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            sums[lane] += term(chunk[lane]);
        }
    }
    rest.iter()
        .fold(fold(sums, |a, b| a + b), |sum, value| sum + term(*value))
}

/// The highest value that is a number.
#[inline(always)]
pub fn peak(values: &[f32]) -> f32 {
    let higher = |a: f32, b: f32| if b > a { b } else { a };
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut peaks = [f32::NEG_INFINITY; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            peaks[lane] = higher(peaks[lane], chunk[lane]);
        }
    }
    rest.iter().copied().fold(fold(peaks, higher), higher)
}

/// Within 3e-7 of the true value from -87 to 88, and constant beyond. Unlike the library's, it has no call
/// and no branch.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves a number's nearest integer in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    // The first part has few enough bits for its product with that integer to be exact.
    const LN_2: [f32; 2] = [
        355.0 / 512.0,
        (std::f64::consts::LN_2 - 355.0 / 512.0) as f32,
    ];
    let x = x.clamp(-87.0, 88.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let r = x - twos * LN_2[0] - twos * LN_2[1];
    let tail = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * tail)));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// Applies `kernel` to each group of `length` values and its number, and a place for its result.
#[inline(always)]
fn map_groups(
    values: &[f32],
    length: usize,
    kernel: impl Fn(usize, &[f32], &mut [f32]) + Sync,
) -> Vec<f32> {
    let groups = TASK_VALUES.div_ceil(length);
    let mut result = vec![0.0; values.len()];
    let tasks = result
        .chunks_mut(groups * length)
        .zip(values.chunks(groups * length));
    thread_pool::for_each(
        &mut tasks.enumerate().collect::<Vec<_>>(),
        |(task, (out, values))| {
            vectorised(
                #[inline(always)]
                || {
                    for (index, (out, group)) in out
                        .chunks_mut(length)
                        .zip(values.chunks(length))
                        .enumerate()
                    {
                        kernel(*task * groups + index, group, out);
                    }
                },
            );
        },
    );
    result
}

#[inline(always)]
fn map_pairs(a: &[f32], b: &[f32], combine: impl Fn(f32, f32) -> f32 + Sync) -> Vec<f32> {
    map_groups(
        a,
        TASK_VALUES,
        #[inline(always)]
        |group, a, out| {
            for ((out, a), b) in out.iter_mut().zip(a).zip(&b[group * TASK_VALUES..]) {
                *out = combine(*a, *b);
            }
        },
    )
}

pub fn add(a: &[f32], b: &[f32]) -> Vec<f32> {
    map_pairs(
        a,
        b,
        #[inline(always)]
        |a, b| a + b,
    )
}

pub fn glu(activation: Activation, gate: &[f32], up: &[f32]) -> Vec<f32> {
    /// Twice the root of 2 / pi, since `(1 + tanh(x)) / 2` is the sigmoid of `2 x`.
    const GELU: f32 = 1.595_769_2;
    match activation {
        Activation::Silu => map_pairs(
            gate,
            up,
            #[inline(always)]
            |gate, up| gate / (1.0 + exp(-gate)) * up,
        ),
        Activation::GeluTanh => map_pairs(
            gate,
            up,
            #[inline(always)]
            |gate, up| gate / (1.0 + exp(-GELU * (gate + 0.044_715 * gate * gate * gate))) * up,
        ),
        Activation::ClampedSilu { limit } => clamped_swiglu(gate, up, 1.0, limit, 0.0),
        Activation::SwigluOai { alpha, limit } => clamped_swiglu(gate, up, alpha, limit, 1.0),
        Activation::SquaredRelu => map_pairs(
            gate,
            up,
            #[inline(always)]
            |gate, up| gate.max(0.0) * up,
        ),
    }
}

fn clamped_swiglu(gate: &[f32], up: &[f32], alpha: f32, limit: f32, offset: f32) -> Vec<f32> {
    map_pairs(
        gate,
        up,
        #[inline(always)]
        |gate, up| {
            // Unlike `min` and `max`, this keeps NaN.
            let at_most = |value: f32| if value > limit { limit } else { value };
            let gate = at_most(gate);
            gate / (1.0 + exp(-alpha * gate)) * (offset - at_most(-at_most(up)))
        },
    )
}

/// RMS norm of each group of `scale.len()` values.
pub fn normalise(values: &[f32], scale: &[f32], epsilon: f32) -> Vec<f32> {
    map_groups(
        values,
        scale.len(),
        #[inline(always)]
        |_, group, out| {
            let factor = (sum_by(
                group,
                #[inline(always)]
                |value| value * value,
            ) / group.len() as f32
                + epsilon)
                .sqrt()
                .recip();
            for ((out, value), scale) in out.iter_mut().zip(group).zip(scale) {
                *out = value * factor * scale;
            }
        },
    )
}

/// The sizes are those of a row of `values` and of `angles`, which has the cosines and then the sines.
pub fn rotate(values: &[f32], angles: &[f32], sizes: [usize; 2], how: Rotation) -> Vec<f32> {
    let [row_size, rotary_size] = sizes;
    let half = rotary_size / 2;
    let direction = how.direction();
    map_groups(
        values,
        row_size,
        #[inline(always)]
        |row, heads, out| {
            out.copy_from_slice(heads);
            let (cos, sin) = angles[row * rotary_size..][..rotary_size].split_at(half);
            for head in out.chunks_exact_mut(how.head_size) {
                let turned = &mut head[how.first..][..rotary_size];
                let turn = |a: &mut f32, b: &mut f32, pair: usize| {
                    let (cos, sin) = (cos[pair], direction * sin[pair]);
                    (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
                };
                if how.is_interleaved {
                    for (pair, [a, b]) in turned.as_chunks_mut().0.iter_mut().enumerate() {
                        turn(a, b, pair);
                    }
                } else {
                    let (a, b) = turned.split_at_mut(half);
                    for pair in 0..half {
                        turn(&mut a[pair], &mut b[pair], pair);
                    }
                }
            }
        },
    )
}

/// Adds `weight` times `values` to the start of `sums`.
pub fn add_weighted(sums: &mut [f32], weight: f32, values: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += weight * value;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_the_librarys_and_keeps_nan() {
        for x in (-87_000..88_000).map(|step| step as f32 / 1000.0) {
            let error = f64::from(exp(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 3e-7, "{x}: {error}");
        }
        assert!(exp(0.0) == 1.0 && exp(f32::NEG_INFINITY) < 1e-37 && exp(f32::NAN).is_nan());
    }
}

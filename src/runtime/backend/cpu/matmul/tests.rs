use fastrand::Rng;

use super::multiply;
use crate::checkpoint::Precision::{self, *};
use crate::runtime::backend::simd::instructions::Instructions;
use crate::runtime::backend::stored::{Scales, Stored};

/// The bytes of `count` finite values. They begin with one more, since a safetensors file may have
/// a tensor at an odd address.
fn draw(rng: &mut Rng, precision: Precision, count: usize) -> Vec<u8> {
    let value = |_| match precision {
        E2m1 | U4 | U8 | I8 => vec![rng.u8(..)],
        E8m0 => vec![rng.u8(120..130)],
        E4m3 => vec![rng.u8(..0x7f) | rng.u8(..2) << 7],
        Bf16 | F16 | F32 => precision.narrow(&[rng.f32() - 0.5]),
    };
    [0].into_iter().chain((0..count).flat_map(value)).collect()
}

/// Holds each instruction set to the definition, and each row alone to the same row among others.
fn check(inputs: &[f32], matrix: Stored) {
    let (columns, values) = (matrix.columns, matrix.widen());
    let case = (
        matrix.precision,
        columns,
        matrix.scales.map(|own| own.group),
    );
    for with in Instructions::available() {
        let together = multiply(with, inputs, &[matrix]).remove(0);
        assert_eq!(together.len(), inputs.len() / columns * matrix.height());
        for (input, results) in inputs.chunks(columns).zip(together.chunks(matrix.height())) {
            let alone = multiply(with, input, &[matrix.part(0, 1), matrix]);
            assert_eq!(alone[1], results, "{with:?} {case:?}");
            for (row, (weight, result)) in values.chunks(columns).zip(results).enumerate() {
                // Every 4-bit code is multiplied as about 48, which is then taken away.
                let most_code = if matrix.precision.bits() == 4 {
                    48.0
                } else {
                    0.0
                };
                let scaled = matrix.groups(row).map(|group| most_code * group.scale);
                let largest = scaled
                    .chain(weight.iter().copied())
                    .map(f32::abs)
                    .fold(0.0, f32::max);
                let products = weight.iter().zip(input).map(|(w, x)| f64::from(w * x));
                let size =
                    f64::from(largest) * input.iter().map(|x| f64::from(x.abs())).sum::<f64>();
                let error = (products.sum::<f64>() - f64::from(*result)).abs();
                assert!(error <= 4e-7 * size, "{with:?} {case:?} is off by {error}");
            }
        }
    }
}

#[test]
fn every_kernel_is_right_and_a_row_does_not_depend_on_the_others() {
    let rng = &mut Rng::with_seed(1);
    for case in 0..640 {
        let precision = [E2m1, U4, U8, I8, E4m3, Bf16, F16, F32][case % 8];
        // One size at a time is large enough for several spans, tasks or blocks of inputs.
        let (rows, height, columns) = match case / 8 % 16 {
            0 => (rng.usize(321..330), rng.usize(1..6), rng.usize(1..40)),
            1..4 => (rng.usize(1..32), rng.usize(49..110), rng.usize(1..70)),
            4..7 => (rng.usize(1..32), rng.usize(1..7), 128 * rng.usize(8..20)),
            7..10 => (rng.usize(1..32), rng.usize(1..7), rng.usize(1000..2200)),
            _ => (rng.usize(1..32), rng.usize(1..12), rng.usize(1..300)),
        };
        let inputs: Vec<f32> = (0..rows * columns).map(|_| rng.f32() - 0.5).collect();
        let stored = (columns * precision.bits()).div_ceil(8 * precision.bytes()) + rng.usize(..3);
        let bytes = draw(rng, precision, height * stored);

        let group = [16, 32, 64, 128, 2048, columns, rng.usize(1..70)][rng.usize(..7)];
        let (across, sharing) = (columns.div_ceil(group), rng.usize(1..4));
        let starts: Vec<usize> = (0..height).map(|row| row / sharing * across).collect();
        let count = starts[height - 1] + across;
        let scale_precision = [E4m3, E8m0, Bf16, F16, F32][rng.usize(..5)];
        let scales = draw(rng, scale_precision, count);
        let most = if precision == U4 { 16 } else { u8::MAX };
        let zeros: Vec<u8> = (0..count).map(|_| rng.u8(..=most)).collect();
        let scales = Scales {
            bytes: &scales[1..],
            precision: scale_precision,
            factor: 0.3,
            of_blocks: &[],
            zeros: (precision.is_integer() && rng.bool()).then_some(&zeros),
            starts: &starts,
            group,
        };
        let matrix = Stored {
            bytes: &bytes[1..],
            precision,
            columns,
            row_bytes: stored * precision.bytes(),
            scales: (precision.bits() <= 8).then_some(scales),
        };
        check(&inputs, matrix);
    }
}

#[test]
fn the_small_scales_of_a_block_are_multiplied_by_its_own() {
    let rng = &mut fastrand::Rng::with_seed(0);
    for (precision, group, rows) in [(U4, 32, 1), (U4, 16, 20), (I8, 16, 3), (I8, 32, 20)] {
        let (height, columns) = (53, 768);
        let inputs = Vec::from_iter((0..rows * columns).map(|_| rng.f32() - 0.5));
        let mut bytes = |count| Vec::from_iter((0..count).map(|_| rng.u8(..)));
        let row_bytes = columns * precision.bits() / 8;
        let (codes, small) = (bytes(height * row_bytes), bytes(height * columns / group));
        let of_blocks = Vec::from_iter((0..3 * height).map(|_| 0.01 + rng.f32()));
        let scales = Scales {
            bytes: &small,
            precision: I8,
            factor: 1.0,
            of_blocks: &F32.narrow(&of_blocks),
            zeros: None,
            starts: &Vec::from_iter((0..small.len()).step_by(columns / group)),
            group,
        };
        let last = f32::from(small[small.len() - 1].cast_signed()) * of_blocks[3 * height - 1];
        assert_eq!(scales.at(small.len() - 1), last);
        let matrix = Stored {
            bytes: &codes,
            precision,
            columns,
            row_bytes,
            scales: Some(scales),
        };
        check(&inputs, matrix);
    }
}

#[test]
fn a_weight_is_its_code_less_the_zero_point_times_the_scale() {
    let widened = |precision, zeros| {
        let scales = Scales {
            bytes: &[128, 126],
            precision: E8m0,
            factor: 3.0,
            of_blocks: &[],
            zeros,
            starts: &[0],
            group: 2,
        };
        let matrix = Stored {
            bytes: &[0xf1, 0x05, 0x80],
            precision,
            columns: 3,
            row_bytes: 3,
            scales: Some(scales),
        };
        matrix.widen()
    };
    assert_eq!(widened(E2m1, None), [3.0, -36.0, 4.5]);
    assert_eq!(widened(U4, None), [-42.0, 42.0, -4.5]);
    assert_eq!(widened(U4, Some(&[1, 7])), [0.0, 84.0, -3.0]);
    assert_eq!(widened(U8, None), [678.0, -738.0, 0.0]);
    assert_eq!(widened(I8, None), [-90.0, 30.0, -192.0]);
}

//! Picking the best of many scores. Ties go to the lower index, and NaN loses to everything.

use super::simd::instructions::vectorised;
use super::simd::vector::{exp, peak, sum_by};

/// Values that are passed over together when none is good enough.
const STRETCH: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct Ranked {
    pub index: usize,
    pub logit: f32,
    /// By softmax. It is 0 if the row holds NaN or infinity, and never above 1: the tree relies on
    /// a child never outscoring its parent.
    pub probability: f32,
}

/// The indices of the `count` highest values, the best first.
pub fn best(values: &[f32], count: usize) -> Vec<usize> {
    let mut kept: Vec<(usize, f32)> = Vec::with_capacity(count + 1);
    let would_keep = |kept: &[(usize, f32)], value: f32| {
        kept.len() < count || kept.last().is_some_and(|(_, worst)| value > *worst)
    };
    for (number, stretch) in values.chunks(STRETCH).enumerate() {
        if !would_keep(
            &kept,
            vectorised(
                #[inline(always)]
                || peak(stretch),
            ),
        ) {
            continue;
        }
        for (index, value) in (number * STRETCH..).zip(stretch) {
            let value = value.max(f32::NEG_INFINITY);
            if would_keep(&kept, value) {
                let place = kept.partition_point(|(_, better)| *better >= value);
                kept.insert(place, (index, value));
                kept.truncate(count);
            }
        }
    }
    kept.into_iter().map(|(index, _)| index).collect()
}

pub fn likeliest(logits: &[f32], count: usize) -> Vec<Ranked> {
    let indices = best(logits, count);
    let highest = indices.first().map_or(0.0, |index| logits[*index]);
    let total = vectorised(
        #[inline(always)]
        || {
            sum_by(
                logits,
                #[inline(always)]
                |logit| exp(logit - highest),
            )
        },
    );
    let entry = |index: usize| Ranked {
        index,
        logit: logits[index],
        probability: (exp(logits[index] - highest) / total).max(0.0),
    };
    indices.into_iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_go_to_the_lower_index_and_nan_loses() {
        assert_eq!(best(&[f32::NAN, 1.0, 3.0, 1.0, 3.0], 4), [2, 4, 1, 3]);
    }

    #[test]
    fn probabilities_are_a_softmax_and_never_nan() {
        let top = likeliest(&[0.0, 3f32.ln()], 1)[0];
        assert!(top.index == 1 && (top.probability - 0.75).abs() < 1e-6);
        let broken = likeliest(&[f32::NAN, f32::INFINITY], 2).into_iter();
        let broken: Vec<_> = broken
            .map(|entry| (entry.index, entry.probability))
            .collect();
        assert_eq!(broken, [(1, 0.0), (0, 0.0)]);
    }
}

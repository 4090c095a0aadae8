//! Logits to the distribution that a token is drawn from.
//!
//! Weights are whole numbers, so their sums do not depend on the order of adding, and the same coins
//! give the same tokens on every device.

use std::cmp::Reverse;

use super::simd::vector::peak;

/// The likeliest token's weight. A token a million million times less likely gets none.
const FULL_WEIGHT: f32 = (1u64 << 40) as f32;

/// Temperature, then top-k, then top-p on what is left, as in transformers. Tokens that tie at a
/// cut are all kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    pub temperature: f32,
    pub top_k: Option<usize>,
    pub top_p: f32,
}

impl Sampler {
    pub fn weights(&self, logits: &[f32]) -> Vec<u64> {
        let highest = peak(logits);
        let weight =
            |logit: &f32| (((logit - highest) / self.temperature).exp() * FULL_WEIGHT) as u64;
        let mut weights: Vec<u64> = logits.iter().map(weight).collect();

        let mut least = 0;
        if let Some(count) = self.top_k.filter(|count| *count < weights.len()) {
            least = *weights
                .clone()
                .select_nth_unstable_by_key(count - 1, |w| Reverse(*w))
                .1;
        }
        if self.top_p < 1.0 {
            let mut kept: Vec<u64> = weights
                .iter()
                .copied()
                .filter(|w| *w >= least.max(1))
                .collect();
            kept.sort_unstable_by_key(|weight| Reverse(*weight));
            let needed = (f64::from(self.top_p) * kept.iter().sum::<u64>() as f64).ceil() as u64;
            least = passing(&kept, needed.saturating_sub(1)).map_or(least, |last| kept[last]);
        }
        weights
            .iter_mut()
            .filter(|weight| **weight < least)
            .for_each(|weight| *weight = 0);
        weights
    }
}

/// Where a coin from 0 to 1 falls in a total weight.
pub fn point(coin: f32, total: u64) -> u64 {
    ((f64::from(coin) * total as f64) as u64).min(total.saturating_sub(1))
}

/// The first index at which the running sum is above `point`.
pub fn passing(weights: &[u64], point: u64) -> Option<usize> {
    let mut sum = 0;
    weights.iter().position(|weight| {
        sum += weight;
        sum > point
    })
}

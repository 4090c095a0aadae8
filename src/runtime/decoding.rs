//! What plain and speculative decoding share: what is asked, when it ends, and what comes of it.

use std::collections::BTreeSet;

use candle_core::Tensor;
use fastrand::Rng;

use super::kernels::sample::Sampler;
use super::kernels::tree::Trees;
use super::kernels::verify::Coins;
use super::weights::Matrix;
use crate::error::Result;

/// Logits near zero carry the rounding of the larger sums that made them.
const LEAST_LOGIT_SIZE: f32 = 8.0;

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub prompt: &'a [u32],
    /// Each request has its own coins, so its output does not depend on its batch.
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub struct Decoding {
    pub stop: Stop,
    /// Greedy when absent.
    pub sampler: Option<Sampler>,
}

/// When generation ends.
#[derive(Clone, Debug)]
pub struct Stop {
    pub max_new_tokens: usize,
    pub ids: BTreeSet<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Generation {
    /// With the stop token, if there was one.
    pub output_ids: Vec<u32>,
    /// Drafted tokens accepted at each verify step. The last step may go past `max_new_tokens`.
    pub accepted: Vec<usize>,
    /// The target's pass over the prompt.
    pub prefill_seconds: f64,
    /// From when the whole batch has its first tokens.
    pub decode_seconds: f64,
    /// The part of that which the target spent on trees.
    pub verify_seconds: f64,
}

/// The token after one row of logits.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub token: u32,
    /// False if the logits hold NaN or infinity.
    pub finite: bool,
    /// Whether rounding alone could have put the second best first.
    pub is_near_tie: bool,
}

impl<'a> Request<'a> {
    pub fn all(prompts: impl IntoIterator<Item = &'a [u32]>, seed: u64) -> Vec<Self> {
        let mut seeds = Rng::with_seed(seed);
        let request = |prompt| Self {
            prompt,
            seed: seeds.u64(..),
        };
        prompts.into_iter().map(request).collect()
    }
}

impl Stop {
    pub fn is_reached(&self, output: &[u32]) -> bool {
        output.len() >= self.max_new_tokens || output.last().is_some_and(|id| self.ids.contains(id))
    }
}

/// For a tree of `width` nodes in each request.
pub fn toss<'a>(rngs: impl IntoIterator<Item = &'a mut Rng>, width: usize) -> Coins {
    let mut coins = Coins::default();
    for rng in rngs {
        coins.accept.extend((0..width).map(|_| rng.f32()));
        coins.bonus.push(rng.f32());
    }
    coins
}

/// The token after each row of `head`'s logits: with nothing to sample by, the likeliest.
pub fn choose(
    head: &Matrix,
    logits: &Tensor,
    sampling: Option<(Sampler, &Coins)>,
) -> Result<Vec<Choice>> {
    let (rows, vocab) = logits.dims2()?;
    let rounding = head.on.rounding(head.table.stored().precision);
    let tops = head.on.top_k(logits, vocab.min(2))?.into_iter();
    let choices = tops.map(|top| {
        let margin = rounding * top[0].logit.abs().max(LEAST_LOGIT_SIZE);
        Choice {
            token: top[0].index as u32,
            finite: top[0].probability > 0.0,
            is_near_tie: top
                .get(1)
                .is_some_and(|second| top[0].logit - second.logit < margin),
        }
    });
    let mut choices: Vec<Choice> = choices.collect();
    if sampling.is_some() {
        let drawn = head
            .on
            .verify(&Trees::roots(rows), logits, 0, sampling)?
            .predicts;
        (choices.iter_mut().zip(drawn)).for_each(|(choice, token)| choice.token = token as u32);
    }
    Ok(choices)
}

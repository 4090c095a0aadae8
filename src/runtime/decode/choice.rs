//! From logits to tokens.

use candle_core::Tensor;
use fastrand::Rng;

use crate::error::Result;
use crate::runtime::backend::sample::Sampler;
use crate::runtime::backend::tree::Trees;
use crate::runtime::backend::verify::Coins;
use crate::runtime::weights::Linear;

/// Logits near zero carry the rounding of the larger sums that made them.
const LEAST_LOGIT_SIZE: f32 = 8.0;

/// The token after one row of logits.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub token: u32,
    /// False if the logits hold NaN or infinity.
    pub finite: bool,
    /// Whether rounding alone could have put the second best first.
    pub is_near_tie: bool,
}

/// For a tree of `draft_tokens` nodes in each request.
pub fn toss<'a>(rngs: impl IntoIterator<Item = &'a mut Rng>, draft_tokens: usize) -> Coins {
    let mut coins = Coins::default();
    for rng in rngs {
        coins.accept.extend((0..draft_tokens).map(|_| rng.f32()));
        coins.bonus.push(rng.f32());
    }
    coins
}

/// The token after each row of `head`'s logits: with nothing to sample by, the likeliest.
pub fn choose(
    head: &Linear,
    logits: &Tensor,
    sampling: Option<(Sampler, &Coins)>,
) -> Result<Vec<Choice>> {
    let (rows, vocab) = logits.dims2()?;
    let rounding = head.rounding();
    let tops = head.backend.top_k(logits, vocab.min(2))?.into_iter();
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
            .backend
            .verify(&Trees::roots(rows), logits, 0, sampling)?
            .predicts;
        choices
            .iter_mut()
            .zip(drawn)
            .for_each(|(choice, token)| choice.token = token as u32);
    }
    Ok(choices)
}

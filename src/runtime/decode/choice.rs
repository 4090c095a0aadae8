//! From logits to tokens.

use fastrand::Rng;

use crate::error::Result;
use crate::runtime::backend::sample::Sampler;
use crate::runtime::backend::tree::Trees;
use crate::runtime::backend::verify::Coins;
use crate::runtime::backend::{BackendRef, Buffer};

/// The token after one row of logits.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub token: u32,
    /// False if the logits hold NaN or infinity.
    pub finite: bool,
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

/// The token after each row of logits: with nothing to sample by, the likeliest.
pub fn choose(
    backend: BackendRef,
    logits: &Buffer,
    sampling: Option<(Sampler, &Coins)>,
) -> Result<Vec<Choice>> {
    let tops = backend.top_k(logits, 1)?.into_iter();
    let choices = tops.map(|top| Choice {
        token: top[0].index as u32,
        finite: top[0].probability > 0.0,
    });
    let mut choices: Vec<Choice> = choices.collect();
    if sampling.is_some() {
        let drawn = backend
            .verify(&Trees::roots(logits.rows()), logits, 0, sampling)?
            .predicts;
        choices
            .iter_mut()
            .zip(drawn)
            .for_each(|(choice, token)| choice.token = token as u32);
    }
    Ok(choices)
}

//! What plain and speculative decoding share: what is asked, when it ends, and what comes of it.

pub mod draft_length;
pub mod plain;
pub mod predictor;
pub mod propose;
pub mod speculate;
pub mod trace;
pub mod verifier;

use std::collections::BTreeSet;
use std::time::Instant;

use candle_core::Tensor;
use fastrand::Rng;

use super::backend::BackendRef;
use super::backend::sample::Sampler;
use super::backend::tree::Trees;
use super::backend::verify::{Coins, Verified};
use super::weights::Linear;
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
    /// Tokens that were drafted and verified, over all the steps.
    pub drafted: usize,
    /// The first of the rounds in which most was accepted.
    pub best_round: Option<Round>,
    /// From the start of the batch, whose prompts are taken in one by one.
    pub first_token_seconds: f64,
    /// The target's pass over the prompt.
    pub prefill_seconds: f64,
    /// From when the whole batch has its first tokens.
    pub decode_seconds: f64,
    /// The parts of that: the draft's pass over the prompt, and then the phases of its rounds.
    pub intake_seconds: f64,
    pub policy_seconds: f64,
    pub extend_seconds: f64,
    pub draft_seconds: f64,
    pub tree_seconds: f64,
    pub verify_seconds: f64,
}

/// One request's tree, and what the target made of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    /// Which output token is its root.
    pub at: usize,
    pub tokens: Vec<u32>,
    pub parents: Vec<Option<usize>>,
    /// The accepted nodes, the root first.
    pub path: Vec<usize>,
}

/// Times phases that follow one another, on a device that may work behind the host's back.
pub struct Stopwatch {
    on: BackendRef,
    since: Instant,
}

impl Stopwatch {
    pub fn start(on: BackendRef) -> Self {
        Self {
            on,
            since: Instant::now(),
        }
    }

    pub fn lap(&mut self) -> Result<f64> {
        self.on.device().synchronize()?;
        let began = std::mem::replace(&mut self.since, Instant::now());
        Ok((self.since - began).as_secs_f64())
    }
}

impl Round {
    pub(super) fn of(
        trees: &Trees,
        verified: &Verified,
        request: usize,
        at: usize,
        kept: usize,
    ) -> Self {
        let nodes = request * trees.width..(request + 1) * trees.width;
        let parents = trees.parent[nodes.clone()].iter();
        let path = verified.path(request).into_iter().take(kept + 1);
        Self {
            at,
            parents: parents
                .map(|parent| usize::try_from(*parent).ok())
                .collect(),
            path: path.map(|place| place - nodes.start).collect(),
            tokens: trees.tokens[nodes].to_vec(),
        }
    }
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
    head: &Linear,
    logits: &Tensor,
    sampling: Option<(Sampler, &Coins)>,
) -> Result<Vec<Choice>> {
    let (rows, vocab) = logits.dims2()?;
    let rounding = head.rounding();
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

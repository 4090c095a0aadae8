//! What is asked of a decode, and when it ends.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::runtime::backend::sample::Sampler;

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
    /// Up to the first stop token, and with it.
    pub fn cut<'t>(&self, tokens: &'t [u32]) -> &'t [u32] {
        let stop = tokens.iter().position(|id| self.ids.contains(id));
        stop.map_or(tokens, |at| &tokens[..=at])
    }

    pub fn is_reached(&self, output: &[u32]) -> bool {
        output.len() >= self.max_new_tokens || output.last().is_some_and(|id| self.ids.contains(id))
    }
}

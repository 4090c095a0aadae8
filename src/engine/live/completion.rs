//! One request and its reply.

use std::time::Instant;

use super::http::Http;
use super::speculation::{Counters, Speculation};
use crate::error::Result;
use crate::pair::ModeTable;

/// Some releases finish a verify step beyond the limit.
const MOST_TOKENS_BEYOND_THE_LIMIT: usize = 256;
const MOST_BYTES_IN_A_TOKEN: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// 0 is greedy.
    pub temperature: f64,
    pub top_k: Option<usize>,
    pub top_p: f64,
    /// Not every engine takes one.
    pub seed: u32,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub prompt: &'a [u32],
    pub max_new_tokens: usize,
    pub sampling: Sampling,
    /// The depth of a draft, for an engine that shortens its last drafts to fit the limit.
    pub lookahead: usize,
    /// Whether it must pay for its whole prefill.
    pub is_timed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Completion {
    /// With the end token, if there was one.
    pub tokens: usize,
    /// Absent unless the engine gave every one.
    pub ids: Option<Vec<u32>>,
    pub text: String,
    pub first_token_seconds: f64,
    pub seconds: f64,
    /// Whether the engine says that it took some of the prompt from a cache.
    pub was_cached: bool,
    /// Whether the token limit ended it.
    pub is_cut: bool,
    /// The tokens that had come after each event that brought any.
    pub arrivals: Vec<usize>,
    /// Absent where the engine has only server-wide counters.
    pub speculation: Option<Speculation>,
}

/// A reply as it streams in.
pub struct Arrival {
    start: Instant,
    first_token_seconds: Option<f64>,
    most_tokens: usize,
    arrivals: Vec<usize>,
    pub tokens: usize,
    pub ids: Vec<u32>,
    pub text: String,
    pub is_finished: bool,
    pub is_cut: bool,
    pub was_cached: bool,
}

impl Sampling {
    pub fn of(mode: &ModeTable, seed: u32) -> Self {
        Self {
            temperature: mode.temperature(),
            top_k: mode.top_k,
            top_p: mode.top_p.unwrap_or(1.0),
            seed,
        }
    }

    /// Engines take -1 for no limit.
    pub fn top_k(self) -> i32 {
        self.top_k.map_or(-1, |k| k.try_into().unwrap_or(-1))
    }
}

impl<'a> Request<'a> {
    pub fn new(prompt: &'a [u32], max_new_tokens: usize, sampling: Sampling) -> Self {
        Self {
            prompt,
            max_new_tokens,
            sampling,
            lookahead: 0,
            is_timed: false,
        }
    }

    /// A key that no other request has, so that no prefix cache holds the prompt.
    pub fn cache_salt(self) -> Option<String> {
        self.is_timed
            .then(|| format!("draftlock-{:032x}", fastrand::u128(..)))
    }
}

impl Completion {
    /// The tokens that were out after the prefill and after each step. Absent unless the counters
    /// show that each came in an event of its own.
    pub fn step_ends(&self) -> Option<&[usize]> {
        let steps = self.speculation.as_ref()?.steps;
        Some(&self.arrivals[..]).filter(|ends| ends.len() == steps + 1)
    }

    fn last_event_tokens(&self) -> usize {
        let mut latest = self.arrivals.iter().rev();
        latest.next().unwrap_or(&0) - latest.next().unwrap_or(&0)
    }
}

impl Arrival {
    pub fn start(request: Request) -> Self {
        Self {
            start: Instant::now(),
            first_token_seconds: None,
            most_tokens: request.max_new_tokens + MOST_TOKENS_BEYOND_THE_LIMIT,
            arrivals: Vec::new(),
            tokens: 0,
            ids: Vec::new(),
            text: String::new(),
            is_finished: false,
            is_cut: false,
            was_cached: false,
        }
    }

    /// To be called after each event.
    pub fn advanced(&mut self) -> std::result::Result<(), &'static str> {
        if self.tokens > 0 || !self.text.is_empty() {
            self.first_token_seconds
                .get_or_insert(self.start.elapsed().as_secs_f64());
        }
        let tokens = self.tokens.max(self.ids.len());
        if tokens > self.arrivals.last().copied().unwrap_or(0) {
            self.arrivals.push(tokens);
        }
        if tokens.max(self.text.len() / MOST_BYTES_IN_A_TOKEN) > self.most_tokens {
            Err("it has more tokens than were asked for")
        } else {
            Ok(())
        }
    }

    /// `counters` are the request's own, where the engine gives them.
    pub fn finish(
        self,
        http: &Http,
        route: &str,
        counters: Option<Counters>,
    ) -> Result<Completion> {
        if !self.is_finished {
            return Err(http.unusable(route, "it ends before the output does"));
        }
        let seconds = self.start.elapsed().as_secs_f64();
        let mut completion = Completion {
            tokens: self.tokens,
            ids: Some(self.ids).filter(|ids| ids.len() == self.tokens),
            text: self.text,
            first_token_seconds: self.first_token_seconds.unwrap_or(seconds),
            seconds,
            was_cached: self.was_cached,
            is_cut: self.is_cut,
            arrivals: self.arrivals,
            speculation: None,
        };
        completion.speculation =
            counters.map(|counters| Speculation::of(std::slice::from_ref(&completion), counters));
        Ok(completion)
    }
}

impl Speculation {
    /// Of the requests that gave `outputs`.
    pub fn of(outputs: &[Completion], counters: Counters) -> Self {
        let emitted = outputs.iter().map(|o| o.tokens.saturating_sub(1)).sum();
        let verified = counters.drafts + counters.accepted.unwrap_or(0);
        let mut all = Self::new(emitted, counters);
        let unreturned = verified.saturating_sub(emitted);
        match outputs {
            _ if unreturned == 0 || emitted == 0 => {}
            [only] => all.settle_the_last_step(only, unreturned),
            // Server-wide counters do not say whose they were.
            _ => {
                let cut = outputs.iter().filter(|output| output.is_cut).count();
                all.tokens += unreturned * cut / outputs.len();
            }
        }
        all
    }

    /// Of a request in which nothing was drafted.
    pub fn plain(completion: &Completion) -> Self {
        Self::new(completion.tokens.saturating_sub(1), Counters::default())
    }

    fn settle_the_last_step(&mut self, output: &Completion, unreturned: usize) {
        // The last event has that step's tokens, and under load those of earlier steps too.
        let at_least = |depth: usize| self.reached.get(depth - 1).copied().unwrap_or(0);
        let did_occur = |accepted: &usize| {
            self.reached.is_empty() || at_least(*accepted) > at_least(*accepted + 1)
        };
        let possible = unreturned..unreturned + output.last_event_tokens();
        let accepted = possible.rev().find(did_occur).unwrap_or(unreturned);
        if output.is_cut {
            self.tokens += unreturned;
            self.past_the_limit = Some(accepted);
        } else {
            self.forget(accepted - unreturned..accepted);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::live::reached;

    /// Four steps that accepted 0, 1, 3 and 3 drafts, of whose 11 tokens the last two were not returned.
    fn ended(is_cut: bool, last_event_tokens: usize) -> Speculation {
        let output = Completion {
            tokens: 10,
            is_cut,
            arrivals: vec![10 - last_event_tokens, 10],
            ..Completion::default()
        };
        let counters = Counters {
            drafts: 4,
            accepted: Some(7),
            reached: reached(&[1, 1, 0, 2]),
        };
        Speculation::of(&[output], counters)
    }

    fn parts(counted: Speculation) -> (usize, usize, Vec<usize>) {
        (counted.steps, counted.tokens, counted.reached)
    }

    #[test]
    fn a_step_counts_whole_at_the_limit_and_only_up_to_an_end_token() {
        for last_event_tokens in [2, 6] {
            let cut = ended(true, last_event_tokens);
            assert_eq!(parts(cut.clone()), (4, 11, vec![3, 2, 2]));
            assert_eq!(parts(cut.within_the_limit()), (3, 7, vec![2, 1, 1]));
            let stopped = ended(false, last_event_tokens);
            assert_eq!(parts(stopped), (4, 9, vec![3, 1, 1]));
        }
    }
}

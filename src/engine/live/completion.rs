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
    /// SGLang takes none.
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
    pub(super) is_cut: bool,
    pub(super) last_event_tokens: usize,
    /// Absent where the engine has only server-wide counters.
    pub speculation: Option<Speculation>,
}

/// A reply as it streams in.
pub(super) struct Arrival {
    start: Instant,
    first_token_seconds: Option<f64>,
    most_tokens: usize,
    earlier_tokens: usize,
    last_event_tokens: usize,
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

    /// All three engines take -1 for no limit.
    pub(super) fn top_k(self) -> i32 {
        (self.top_k).map_or(-1, |k| k.try_into().unwrap_or(-1))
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
    pub(super) fn cache_salt(self) -> Option<String> {
        (self.is_timed).then(|| format!("draftlock-{:032x}", fastrand::u128(..)))
    }
}

impl Arrival {
    pub fn start(request: Request) -> Self {
        Self {
            start: Instant::now(),
            first_token_seconds: None,
            most_tokens: request.max_new_tokens + MOST_TOKENS_BEYOND_THE_LIMIT,
            earlier_tokens: 0,
            last_event_tokens: 0,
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
            (self.first_token_seconds).get_or_insert(self.start.elapsed().as_secs_f64());
        }
        let tokens = self.tokens.max(self.ids.len());
        if tokens > self.earlier_tokens {
            self.last_event_tokens = tokens - self.earlier_tokens;
            self.earlier_tokens = tokens;
        }
        match tokens.max(self.text.len() / MOST_BYTES_IN_A_TOKEN) > self.most_tokens {
            true => Err("it has more tokens than were asked for"),
            false => Ok(()),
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
            last_event_tokens: self.last_event_tokens,
            speculation: None,
        };
        completion.speculation =
            counters.map(|counters| Speculation::of(std::slice::from_ref(&completion), counters));
        Ok(completion)
    }
}

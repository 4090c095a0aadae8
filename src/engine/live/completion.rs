//! One request and its reply, with each engine's counters turned into ours.

use std::time::Instant;

use super::http::Http;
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
pub(super) struct Request<'a> {
    pub prompt: &'a [u32],
    pub max_new_tokens: usize,
    pub sampling: Sampling,
}

#[derive(Clone, Debug)]
pub struct Completion {
    /// With the end token, if there was one.
    pub tokens: usize,
    /// Absent unless the engine gave every one.
    pub ids: Option<Vec<u32>>,
    pub text: String,
    pub first_token_seconds: f64,
    pub seconds: f64,
    /// Absent where the engine has only server-wide counters.
    pub speculation: Option<Speculation>,
}

/// The acceptance length is `tokens` over `steps`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Speculation {
    /// Passes of the target after the prefill, with or without a draft to verify.
    pub steps: usize,
    /// What they emitted, the target's own tokens included.
    pub tokens: usize,
    /// Those that verified a draft.
    pub drafts: usize,
    /// For each depth from 1, the steps that accepted a token there. Empty if it is not reported.
    pub reached: Vec<usize>,
    /// Only from llama.cpp, which reports no tree.
    pub longest_draft: Option<usize>,
}

/// A reply as it streams in.
pub(super) struct Arrival {
    start: Instant,
    first_token_seconds: Option<f64>,
    most_tokens: usize,
    pub tokens: usize,
    pub ids: Vec<u32>,
    pub text: String,
    pub is_finished: bool,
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

impl Speculation {
    /// `tokens` leaves out each request's first. A token that is no accepted draft took a step of
    /// its own, so steps that the engine does not count, for want of a draft, are counted here.
    pub(super) fn new(tokens: usize, drafts: usize, accepted: Option<usize>) -> Self {
        let least_steps = match (accepted, drafts) {
            (_, 0) => tokens,
            (Some(accepted), _) => tokens.saturating_sub(accepted),
            (None, _) => 0,
        };
        Self {
            steps: drafts.max(least_steps).min(tokens),
            tokens,
            drafts,
            ..Self::default()
        }
    }

    /// Of a request in which nothing was drafted.
    pub fn plain(completion: &Completion) -> Self {
        Self::new(completion.tokens.saturating_sub(1), 0, None)
    }

    /// Entry `a` of `histogram` is the number of steps that accepted `a` drafted tokens.
    pub(super) fn with_histogram(self, histogram: &[u32]) -> Self {
        let sums = histogram.iter().skip(1).rev().scan(0, |sum, steps| {
            *sum += *steps as usize;
            Some(*sum)
        });
        let mut reached: Vec<usize> = sums.collect();
        reached.reverse();
        Self { reached, ..self }
    }

    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        parts.into_iter().fold(Self::default(), |mut sum, part| {
            sum.steps += part.steps;
            sum.tokens += part.tokens;
            sum.drafts += part.drafts;
            sum.longest_draft = sum.longest_draft.max(part.longest_draft);
            (sum.reached).resize(sum.reached.len().max(part.reached.len()), 0);
            (sum.reached.iter_mut().zip(&part.reached)).for_each(|(sum, part)| *sum += part);
            sum
        })
    }
}

impl Arrival {
    pub fn start(request: Request) -> Self {
        Self {
            start: Instant::now(),
            first_token_seconds: None,
            most_tokens: request.max_new_tokens + MOST_TOKENS_BEYOND_THE_LIMIT,
            tokens: 0,
            ids: Vec::new(),
            text: String::new(),
            is_finished: false,
        }
    }

    /// To be called after each event.
    pub fn advanced(&mut self) -> std::result::Result<(), &'static str> {
        if self.tokens > 0 || !self.text.is_empty() {
            (self.first_token_seconds).get_or_insert(self.start.elapsed().as_secs_f64());
        }
        let tokens = self.tokens.max(self.ids.len());
        match tokens.max(self.text.len() / MOST_BYTES_IN_A_TOKEN) > self.most_tokens {
            true => Err("it has more tokens than were asked for"),
            false => Ok(()),
        }
    }

    /// `speculation` is given the number of tokens after the prefill's.
    pub fn finish(
        self,
        http: &Http,
        route: &str,
        speculation: impl FnOnce(usize) -> Option<Speculation>,
    ) -> Result<Completion> {
        if !self.is_finished {
            return Err(http.unusable(route, "it ends before the output does"));
        }
        let seconds = self.start.elapsed().as_secs_f64();
        Ok(Completion {
            speculation: speculation(self.tokens.saturating_sub(1)),
            tokens: self.tokens,
            ids: Some(self.ids).filter(|ids| ids.len() == self.tokens),
            text: self.text,
            first_token_seconds: self.first_token_seconds.unwrap_or(seconds),
            seconds,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_without_a_draft_count_and_a_step_that_the_limit_cuts_counts_once() {
        let steps = |drafts, accepted| Speculation::new(23, drafts, accepted).steps;
        assert_eq!(steps(8, Some(15)), 8);
        assert_eq!(steps(8, Some(17)), 8);
        assert_eq!(steps(2, Some(6)), 17);
        assert_eq!(steps(8, None), 8);
        assert_eq!(steps(0, None), 23);
    }

    #[test]
    fn a_histogram_gives_the_steps_that_reach_each_depth() {
        let speculation = Speculation::default().with_histogram(&[4, 3, 0, 1]);
        assert_eq!(speculation.reached, [4, 1, 1]);
    }
}

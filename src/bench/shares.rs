//! Divides the time of a batch among its requests. They run together, so a slow prompt delays the
//! others too, and its own latency understates what it costs.

use super::timing::{Reply, Run};

/// Two ways to divide the decoding time. Each shows a difference between prompts that the other
/// can miss, so an interval is the wider of the two.
#[derive(Clone, Copy, PartialEq)]
pub enum Split {
    /// Each moment goes equally to the requests that are still running.
    ByTime,
    /// In proportion to each request's passes of the target.
    BySteps,
}

impl Reply {
    /// Tokens after the prefill's.
    pub fn decoded(&self) -> f64 {
        self.tokens.saturating_sub(1) as f64
    }

    /// The time that it would have taken to decode as many tokens as `base` did.
    pub fn seconds_at_the_length_of(&self, base: &Self) -> f64 {
        let decoding = self.seconds - self.first_token_seconds;
        self.first_token_seconds + rescaled(decoding, self.decoded(), base.decoded())
    }
}

impl Run {
    pub fn tokens(&self) -> Vec<f64> {
        let replies = self.replies.iter();
        replies.map(|reply| reply.tokens as f64).collect()
    }

    /// Each request's share of the batch's time.
    pub fn shares(&self, split: Split) -> Vec<f64> {
        let decoding = self.seconds - self.prefill_seconds();
        self.with_prefill(divided(decoding, self.decoding_weights(split)))
    }

    /// The same, had each request decoded as many tokens as it did in `base`.
    pub fn shares_at_the_lengths_of(&self, base: &Self, split: Split) -> Vec<f64> {
        let decoded = |run: &Self| run.replies.iter().map(Reply::decoded).sum();
        let decoding = self.seconds - self.prefill_seconds();
        let mut weights = self.decoding_weights(split);
        for (weight, (ours, base)) in weights
            .iter_mut()
            .zip(self.replies.iter().zip(&base.replies))
        {
            *weight = rescaled(*weight, ours.decoded(), base.decoded());
        }
        let decoding = rescaled(decoding, decoded(self), decoded(base));
        self.with_prefill(divided(decoding, weights))
    }

    /// As measured, or their sum divided by what each request cost.
    pub fn latencies(&self, split: Split) -> Vec<f64> {
        let measured = self.replies.iter().map(|reply| reply.seconds);
        match split {
            Split::ByTime => measured.collect(),
            Split::BySteps => divided(measured.sum(), self.shares(split)),
        }
    }

    pub fn first_token_seconds(&self, split: Split) -> Vec<f64> {
        let measured = self.replies.iter().map(|reply| reply.first_token_seconds);
        match split {
            Split::ByTime => measured.collect(),
            Split::BySteps => self.by_prompt_length(measured.sum()),
        }
    }

    fn prefill_seconds(&self) -> f64 {
        let firsts = self.replies.iter().map(|reply| reply.first_token_seconds);
        firsts.fold(0.0, f64::max).min(self.seconds)
    }

    fn by_prompt_length(&self, seconds: f64) -> Vec<f64> {
        let lengths = self.replies.iter().map(|reply| reply.prompt_tokens as f64);
        divided(seconds, lengths.collect())
    }

    fn with_prefill(&self, mut decoding: Vec<f64>) -> Vec<f64> {
        let prefill = self.by_prompt_length(self.prefill_seconds());
        decoding
            .iter_mut()
            .zip(prefill)
            .for_each(|(share, prefill)| *share += prefill);
        decoding
    }

    fn decoding_weights(&self, split: Split) -> Vec<f64> {
        let replies = &self.replies;
        if split == Split::BySteps {
            let steps = |reply: &Reply| reply.tally.map_or(reply.decoded(), |t| t.steps as f64);
            return replies.iter().map(steps).collect();
        }
        let mut by_end: Vec<usize> = (0..replies.len()).collect();
        by_end.sort_by(|a, b| replies[*a].seconds.total_cmp(&replies[*b].seconds));
        let mut weights = vec![0.0; replies.len()];
        let mut share = 0.0;
        let mut now = self.prefill_seconds();
        for (ended, place) in by_end.into_iter().enumerate() {
            let end = replies[place].seconds.max(now);
            share += (end - now) / (replies.len() - ended) as f64;
            (weights[place], now) = (share, end);
        }
        weights
    }
}

fn rescaled(seconds: f64, tokens: f64, wanted: f64) -> f64 {
    if tokens > 0.0 {
        seconds * wanted / tokens
    } else {
        seconds
    }
}

/// `total` in proportion to `weights`, or equally if they are all zero.
pub fn divided(total: f64, mut weights: Vec<f64>) -> Vec<f64> {
    let sum = weights.iter().sum::<f64>();
    let count = weights.len() as f64;
    for weight in &mut weights {
        *weight = total
            * if sum > 0.0 {
                *weight / sum
            } else {
                1.0 / count
            };
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_pays_for_its_prompt_and_for_the_time_that_it_runs_alone() {
        let reply = |prompt_tokens, tokens, seconds| Reply {
            prompt_tokens,
            tokens,
            first_token_seconds: 4.0,
            seconds,
            ..Reply::default()
        };
        let run = Run {
            seconds: 12.0,
            replies: vec![reply(30, 4, 12.0), reply(10, 2, 6.0)],
            ..Run::default()
        };
        assert_eq!(run.shares(Split::ByTime), [3.0 + 7.0, 1.0 + 1.0]);
        assert_eq!(run.shares(Split::BySteps), [3.0 + 6.0, 1.0 + 2.0]);
    }
}

//! An engine's counters, turned into the embedded runtime's way of counting: a step that the token
//! limit cuts short counts whole, and nothing after an end token counts.

use super::Completion;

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
    /// The drafted tokens that one request's last step accepted, if it ran past the token limit.
    pub(super) past_the_limit: Option<usize>,
}

/// As an engine keeps them: a last step counts whole, whatever ended the output.
#[derive(Default)]
pub(super) struct Counters {
    pub drafts: usize,
    pub accepted: Option<usize>,
    pub reached: Vec<usize>,
}

/// For each depth from 1, where entry `a` of `histogram` is the steps that accepted `a` tokens.
pub(super) fn reached(histogram: &[u32]) -> Vec<usize> {
    let sums = histogram.iter().skip(1).rev().scan(0, |sum, steps| {
        *sum += *steps as usize;
        Some(*sum)
    });
    let mut reached: Vec<usize> = sums.collect();
    reached.reverse();
    reached
}

impl Speculation {
    /// `tokens` leaves out each request's first. A token that is no accepted draft took a step of
    /// its own, so steps that the engine does not count, for want of a draft, are counted here.
    pub(super) fn new(tokens: usize, counters: Counters) -> Self {
        let least_steps = match (counters.accepted, counters.drafts) {
            (_, 0) => tokens,
            (Some(accepted), _) => tokens.saturating_sub(accepted),
            (None, _) => 0,
        };
        Self {
            steps: counters.drafts.max(least_steps).min(tokens),
            tokens,
            drafts: counters.drafts,
            reached: counters.reached,
            ..Self::default()
        }
    }

    /// Of the requests that gave `outputs`.
    pub(super) fn of(outputs: &[Completion], counters: Counters) -> Self {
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
        let possible = unreturned..unreturned + output.last_event_tokens;
        let accepted = possible.rev().find(did_occur).unwrap_or(unreturned);
        if output.is_cut {
            self.tokens += unreturned;
            self.past_the_limit = Some(accepted);
        } else {
            self.forget(accepted - unreturned..accepted);
        }
    }

    /// Takes one step out of the counts at these places of `reached`.
    pub(super) fn forget(&mut self, depths: std::ops::Range<usize>) {
        for steps in self.reached.iter_mut().take(depths.end).skip(depths.start) {
            *steps = steps.saturating_sub(1);
        }
    }

    /// Only the steps that ended within the token limit.
    pub fn within_the_limit(mut self) -> Self {
        if let Some(accepted) = self.past_the_limit.take() {
            self.steps = self.steps.saturating_sub(1);
            self.tokens = self.tokens.saturating_sub(accepted + 1);
            self.forget(0..accepted);
        }
        self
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Four steps that accepted 0, 1, 3 and 3 drafts, of whose 11 tokens the last two were not returned.
    fn ended(is_cut: bool, last_event_tokens: usize) -> Speculation {
        let output = Completion {
            tokens: 10,
            is_cut,
            last_event_tokens,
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

    #[test]
    fn steps_without_a_draft_count() {
        let steps = |drafts, accepted| {
            let counters = Counters {
                drafts,
                accepted,
                ..Counters::default()
            };
            Speculation::new(23, counters).steps
        };
        assert_eq!(steps(8, Some(15)), 8);
        assert_eq!(steps(8, Some(17)), 8);
        assert_eq!(steps(2, Some(6)), 17);
        assert_eq!(steps(8, None), 8);
        assert_eq!(steps(0, None), 23);
    }
}

//! An engine's counters, turned into the embedded runtime's way of counting: a step that the token
//! limit cuts short counts whole, and nothing after an end token counts.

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
    /// Only from an engine that may report no tree.
    pub longest_draft: Option<usize>,
    /// The drafted tokens that one request's last step accepted, if it ran past the token limit.
    pub past_the_limit: Option<usize>,
}

/// As an engine keeps them: a last step counts whole, whatever ended the output.
#[derive(Default)]
pub struct Counters {
    pub drafts: usize,
    pub accepted: Option<usize>,
    pub reached: Vec<usize>,
}

/// For each depth from 1, where entry `a` of `histogram` is the steps that accepted `a` tokens.
pub fn reached(histogram: &[u32]) -> Vec<usize> {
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
    pub fn new(tokens: usize, counters: Counters) -> Self {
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

    /// Takes one step out of the counts at these places of `reached`.
    pub fn forget(&mut self, depths: std::ops::Range<usize>) {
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
            sum.reached
                .resize(sum.reached.len().max(part.reached.len()), 0);
            sum.reached
                .iter_mut()
                .zip(&part.reached)
                .for_each(|(sum, part)| *sum += part);
            sum
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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

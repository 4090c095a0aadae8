//! When a fix counts as confirmed.

use super::change::Change;
use crate::trial::judge::PROBE_FLOOR;
use crate::trial::results::ConfirmedFix;
use crate::trial::statistics::{Tally, chance_of_a_lead, paired_difference, share};

/// A fix must add this much agreement. Harmless changes move a sound draft by a point or less.
pub const LEAST_GAIN: f64 = 0.02;
/// Texts that gain alike leave a t-test no spread. This many coins all fall one way as seldom as a
/// test may err.
const LEAST_GAIN_HITS: usize = 11;
/// Luck does not give this much, in points and in guesses. Prompts differ so widely in what a gross
/// fault costs them that a few of them would never pass the strict test.
pub const LARGE_GAIN: f64 = 0.1;
const LARGE_GAIN_HITS: usize = 30;
/// How often a run may confirm a fix that is none, at the most.
const FALSE_ALARM_RATE: f64 = 0.0025;
/// A run makes up to this many tests: two for each depth, and one of a chat template.
const MOST_TESTS: f64 = 5.0;
/// With this many texts and no gain at all, reading more is not worth its time.
const TEXTS_TO_RULE_OUT: usize = 8;

impl ConfirmedFix {
    /// Present if `changes` clearly take the draft from `before` to `after`, and to a working one.
    pub(super) fn confirmed(
        changes: &[Change],
        depth: usize,
        before: &[Tally],
        after: &[Tally],
    ) -> Option<Self> {
        let gain = paired_difference(after, before)?;
        let hits = |tallies: &[Tally]| tallies.iter().map(|tally| tally.tokens).sum::<usize>();
        let is_large = gain.mean >= LARGE_GAIN && hits(after) >= hits(before) + LARGE_GAIN_HITS;
        let is_significant = gain.mean >= LEAST_GAIN
            && hits(after) >= hits(before) + LEAST_GAIN_HITS
            && chance_of_a_lead(after, before) <= FALSE_ALARM_RATE / MOST_TESTS;
        let is_clear = (is_significant || (is_large && gain.low > 0.0))
            && share(after) >= PROBE_FLOOR / depth as f64;
        let all = |part: fn(&Change) -> &str, between| {
            changes.iter().map(part).collect::<Vec<_>>().join(between)
        };
        // A part of the changes was never measured alone.
        let is_mechanical = changes.iter().all(|change| !change.fixes.is_empty());
        is_clear.then(|| Self {
            change: all(|change| &change.name, " and "),
            depth,
            before: share(before),
            after: share(after),
            gain,
            prompts: after.len(),
            settings: changes
                .iter()
                .flat_map(|change| change.settings.clone())
                .collect(),
            help: all(|change| &change.help, ". Also: "),
            by_an_engine: None,
            fixes: changes
                .iter()
                .filter(|_| is_mechanical)
                .flat_map(|change| change.fixes.clone())
                .collect(),
        })
    }

    pub(super) fn is_ruled_out(before: &[Tally], after: &[Tally]) -> bool {
        after.len() >= TEXTS_TO_RULE_OUT && share(after) <= share(before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of 4,000 runs that confirm a change, on 8 texts or else on 40. It alters
    /// this share of the guesses, and adds `gain`.
    fn confirmed_share(altered_share: f64, gain: f64) -> f64 {
        let mut rng = fastrand::Rng::with_seed(11);
        let mut text = || {
            let rate = 0.3 + 0.4 * rng.f64();
            let mut both = [Vec::new(), Vec::new()];
            for _ in 0..47 {
                let before = rng.f64() < rate;
                let is_altered = rng.f64() < altered_share;
                let altered = rng.f64() < rate + gain / altered_share;
                both[0].push(before);
                both[1].push(if is_altered { altered } else { before });
            }
            both.map(|hits| Tally::of_guesses(&hits)).into()
        };
        let mut confirms = || {
            let (before, after): (Vec<Tally>, Vec<Tally>) = (0..40).map(|_| text()).unzip();
            let on =
                |texts: usize| ConfirmedFix::confirmed(&[], 1, &before[..texts], &after[..texts]);
            on(8).or(on(40)).is_some()
        };
        (0..4000).filter(|_| confirms()).count() as f64 / 4000.0
    }

    #[test]
    fn luck_is_seldom_confirmed_and_five_points_nearly_always() {
        for altered_share in [0.05, 0.2, 0.6] {
            assert!(confirmed_share(altered_share, 0.0) <= FALSE_ALARM_RATE);
        }
        assert!(confirmed_share(0.2, 0.05) >= 0.98);
    }

    #[test]
    fn one_more_right_guess_in_each_of_a_few_texts_is_no_proof() {
        let tallies = |tokens| vec![Tally { steps: 32, tokens }; 8];
        assert!(ConfirmedFix::confirmed(&[], 1, &tallies(28), &tallies(29)).is_none());
        assert!(ConfirmedFix::confirmed(&[], 1, &tallies(28), &tallies(30)).is_some());
    }

    #[test]
    fn a_change_that_leaves_the_draft_dead_is_no_fix() {
        let tallies = |tokens| vec![Tally { steps: 40, tokens }; 8];
        assert!(ConfirmedFix::confirmed(&[], 1, &tallies(1), &tallies(8)).is_none());
        assert!(ConfirmedFix::confirmed(&[], 1, &tallies(1), &tallies(12)).is_some());
    }
}

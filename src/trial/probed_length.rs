//! The acceptance length that a probe's texts give. The draft decodes along each text as it would
//! on a server, and each of its trees is verified against what the target would have written.
//!
//! Where the target accepts a token that the text does not go on with, nothing is known of that
//! step's deeper nodes. On other answers than its own, such a step is credited with what the steps
//! that were seen further went on to accept, which is Kaplan and Meier's estimator.

use super::smoke::keep_counted;
use super::statistics::{self, Estimate};
use super::transcripts::Measured;
use crate::error::Result;
use crate::pair::TreeShape;
use crate::runtime::{Draft, Reading, Replay, Request, Round, Stop, speculate};

/// Texts that are replayed together.
const BATCH: usize = 16;
/// No draft proposes it, so a replay stops where its text does.
const END_OF_TEXT: u32 = u32::MAX;

pub struct Replays<'a> {
    pub draft: &'a Draft,
    pub taps: &'a [usize],
    pub measured: &'a [Measured<'a>],
    pub readings: &'a [Reading],
    pub stop: &'a Stop,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Step {
    accepted: usize,
    /// Whether the target might have accepted more.
    is_censored: bool,
}

fn answer(reading: &Reading) -> &[u32] {
    &reading.text.tokens[reading.text.prompt_length..]
}

impl Replays<'_> {
    /// The share of the answers' tokens that the target itself would have written next.
    pub fn greedy_share(&self) -> f64 {
        let mut own = Vec::new();
        for reading in self.readings {
            let pairs = answer(reading)[1..].iter().zip(&reading.choices);
            own.extend(pairs.map(|(token, choice)| token == choice));
        }
        let others = own.iter().filter(|is_own| !**is_own).count();
        // Rounded down, so that 1 means every token.
        (1e4 * (own.len() - others) as f64 / own.len().max(1) as f64).floor() / 1e4
    }

    pub fn acceptance_length(&self, tree: TreeShape) -> Result<Option<Estimate>> {
        let mut steps = Vec::new();
        for (measured, readings) in self.measured.chunks(BATCH).zip(self.readings.chunks(BATCH)) {
            steps.extend(self.steps(tree, measured, readings)?);
        }
        steps.retain(|steps| !steps.is_empty());
        let further = if self.greedy_share() == 1.0 {
            vec![0.0; tree.depth() + 1]
        } else {
            expected_further(&steps.concat(), tree.depth())
        };
        let emitted = |step: &Step| {
            1.0 + step.accepted as f64 + f64::from(step.is_censored) * further[step.accepted]
        };
        let unit = |steps: &Vec<Step>| [steps.iter().map(emitted).sum(), steps.len() as f64];
        let units: Vec<[f64; 2]> = steps.iter().map(unit).collect();
        Ok(statistics::quotient(&units).map(|length| length.at_least(1.0)))
    }

    /// Those that count, as they do in generation.
    fn steps(
        &self,
        tree: TreeShape,
        measured: &[Measured],
        readings: &[Reading],
    ) -> Result<Vec<Vec<Step>>> {
        let mut transcripts = Vec::new();
        for reading in readings {
            let mut transcript = reading.transcript(self.taps)?;
            transcript.tokens.push(END_OF_TEXT);
            transcripts.push(transcript);
        }
        let prompts = readings
            .iter()
            .map(|own| &own.text.tokens[..own.text.prompt_length]);
        let mut stop = self.stop.clone();
        stop.ids.insert(END_OF_TEXT);
        let replays = speculate(
            &Replay(&transcripts),
            self.draft,
            tree,
            &Request::all(prompts, 0),
            &stop,
        )?;

        let mut all = Vec::new();
        for ((measured, reading), (mut replay, _)) in measured.iter().zip(readings).zip(replays) {
            // Logs leave out the stop token, and the target supplies it.
            let is_finished = self
                .stop
                .ids
                .contains(&reading.choices[measured.tokens - 1]);
            let limit = self
                .stop
                .max_new_tokens
                .min(measured.tokens + usize::from(is_finished));
            keep_counted(
                &mut replay.accepted,
                limit,
                measured.ends_in_a_loop.then_some(measured.tokens),
            );
            let counted = replay.rounds[..replay.accepted.len()].iter();
            all.push(
                counted
                    .map(|round| verified(round, answer(reading), &reading.choices, self.stop))
                    .collect(),
            );
        }
        Ok(all)
    }
}

/// `choices` has the target's own next token after each token of the `answer`.
fn verified(round: &Round, answer: &[u32], choices: &[u32], stop: &Stop) -> Step {
    let mut step = Step {
        accepted: 0,
        is_censored: false,
    };
    let mut node = 0;
    for (at, choice) in choices.iter().enumerate().skip(round.at) {
        let is_chosen =
            |child: &usize| round.parents[*child] == Some(node) && round.tokens[*child] == *choice;
        let child = (0..round.tokens.len()).find(is_chosen);
        let Some(child) = child.filter(|_| !stop.ids.contains(choice)) else {
            break;
        };
        node = child;
        step.accepted += 1;
        if answer.get(at + 1) != Some(choice) {
            step.is_censored = true;
            break;
        }
    }
    step
}

/// For each count of accepted tokens, how many more a step that got so far accepts on average.
fn expected_further(steps: &[Step], depth: usize) -> Vec<f64> {
    let mut further = vec![0.0; depth + 1];
    for count in (0..depth).rev() {
        let went_on = steps.iter().filter(|step| step.accepted > count).count();
        let ended = steps
            .iter()
            .filter(|step| step.accepted == count && !step.is_censored)
            .count();
        further[count] =
            went_on as f64 / (went_on + ended).max(1) as f64 * (1.0 + further[count + 1]);
    }
    further
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_is_verified_against_the_targets_choices_as_far_as_the_text_follows_them() {
        // The root 1 has the children 2 and 3, and 4 follows 2.
        let round = Round {
            at: 0,
            tokens: vec![1, 2, 3, 4],
            parents: vec![None, Some(0), Some(0), Some(1)],
            path: Vec::new(),
        };
        let stop = Stop {
            max_new_tokens: 9,
            ids: [3].into(),
        };
        for (answer, choices, accepted, is_censored) in [
            (&[1, 2, 4][..], &[2, 4, 9][..], 2, false),
            (&[1, 2, 4], &[9, 4, 9], 0, false),
            (&[1, 7, 4], &[2, 4, 9], 1, true),
            (&[1, 2], &[2, 4], 2, true),
            (&[1, 3], &[3, 9], 0, false),
        ] {
            assert_eq!(
                verified(&round, answer, choices, &stop),
                Step {
                    accepted,
                    is_censored
                }
            );
        }
    }

    #[test]
    fn steps_that_are_censored_at_random_leave_the_mean_as_it_was() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut step = || {
            let mut step = Step {
                accepted: 0,
                is_censored: false,
            };
            while step.accepted < 3 && !step.is_censored && rng.f64() < 0.6 {
                step.accepted += 1;
                step.is_censored = rng.f64() < 0.4;
            }
            step
        };
        let steps: Vec<Step> = (0..20_000).map(|_| step()).collect();
        let further = expected_further(&steps, 3);
        assert!(
            (further[0] - (0.6 + 0.36 + 0.216)).abs() < 0.03,
            "{further:?}"
        );
    }
}

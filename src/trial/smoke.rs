//! Smoke generation: the pair against plain decoding, and against broken copies of itself.

use rayon::prelude::*;

use super::looping;
use super::prompts::Prompt;
use super::results::{BehaviouralControl, Mode, PromptResult};
use super::statistics::{self, Tally};
use crate::error::Result;
use crate::pair::TreeShape;
use crate::runtime::plain::{self, Transcript};
use crate::runtime::{Decoder, Draft, Live, Stop, speculate};
use crate::support::digest::Digest;
use crate::support::progress;

/// Prompts that the plain target decodes together.
pub const PLAIN_BATCH: usize = 8;
const SEED: u64 = 0x64_72_61_66_74;

#[derive(Clone, Copy)]
enum Control {
    /// The head gets real states of the same text, from other positions. What it still accepts,
    /// it owes to the tokens alone.
    WrongPositions,
    ScrambledHead,
}

pub struct Smoke<'a> {
    pub target: &'a Decoder,
    pub draft: &'a Draft,
    pub tree: TreeShape,
    pub stop: &'a Stop,
}

/// One prompt's result, and the counted steps of the pair and of each control.
struct Run {
    result: PromptResult,
    pair: Vec<usize>,
    controls: Vec<Vec<usize>>,
}

impl Smoke<'_> {
    /// Absent if the target's logits are not all numbers.
    pub fn run(&self, prompts: &[(&Prompt, Vec<u32>)]) -> Result<Option<Mode>> {
        let controls = match self.draft.reads_features() {
            true => &[Control::WrongPositions, Control::ScrambledHead][..],
            false => &[Control::ScrambledHead],
        };
        // A replay's last step needs to know the text one tree beyond the limit.
        let with_lookahead = Stop {
            max_new_tokens: self.stop.max_new_tokens + self.tree.depth(),
            ..self.stop.clone()
        };
        let bar = progress::items("generating", prompts.len());
        let mut runs = Vec::new();
        for batch in prompts.chunks(PLAIN_BATCH) {
            let ids: Vec<&[u32]> = batch.iter().map(|(_, ids)| &ids[..]).collect();
            let transcripts = plain::decode(self.target, &ids, &with_lookahead)?;
            if transcripts.iter().any(|transcript| !transcript.finite) {
                return Ok(None);
            }
            for ((prompt, _), transcript) in batch.iter().zip(&transcripts) {
                runs.push(self.run_prompt(prompt, transcript, controls)?);
                bar.inc(1);
            }
        }
        Ok(Some(self.summarise(runs, controls)))
    }

    fn run_prompt(&self, prompt: &Prompt, plain: &Transcript, controls: &[Control]) -> Result<Run> {
        let ids = &plain.tokens[..plain.prompt_length];
        let live = speculate(
            Live::new(self.target),
            self.draft,
            self.tree,
            ids,
            self.stop,
        )?;
        let expected = &plain.output()[..plain.output().len().min(self.stop.max_new_tokens)];
        let loops_from = looping::onset(expected);

        let replay = |control: &Control| {
            // Seeded by the prompt, so that its result does not depend on its neighbours.
            let seed = ids
                .iter()
                .fold(SEED, |seed, id| seed.rotate_left(7) ^ u64::from(*id));
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (transcript, draft) = match control {
                Control::WrongPositions => (plain.with_shuffled_features(rng)?, self.draft.clone()),
                Control::ScrambledHead => (plain.clone(), self.draft.with_scrambled_head(rng)),
            };
            let generation = speculate(&transcript, &draft, self.tree, ids, self.stop)?;
            Ok(before_loop(generation.accepted, loops_from))
        };
        let output_bytes: Vec<u8> = live
            .output_ids
            .iter()
            .flat_map(|id| id.to_le_bytes())
            .collect();
        let pair = before_loop(live.accepted, loops_from);
        Ok(Run {
            result: PromptResult {
                id: prompt.id.clone(),
                category: prompt.category.clone(),
                output_tokens: live.output_ids.len(),
                output_digest: Digest::sha256(&output_bytes),
                equals_plain: live.output_ids == expected,
                loops_from,
                counted: Tally::of(&pair),
            },
            pair,
            controls: controls.par_iter().map(replay).collect::<Result<_>>()?,
        })
    }

    fn summarise(&self, runs: Vec<Run>, controls: &[Control]) -> Mode {
        let counted: Vec<&Run> = runs.iter().filter(|run| !run.pair.is_empty()).collect();
        let tallies = |steps: &[&[usize]]| steps.iter().map(|s| Tally::of(s)).collect::<Vec<_>>();
        let pair: Vec<&[usize]> = counted.iter().map(|run| &run.pair[..]).collect();
        let control = |(index, control): (usize, &Control)| {
            let steps: Vec<&[usize]> = counted.iter().map(|run| &run.controls[index][..]).collect();
            Some(BehaviouralControl {
                name: match control {
                    Control::WrongPositions => "wrong-positions".to_owned(),
                    Control::ScrambledHead => "scrambled-head".to_owned(),
                },
                acceptance_length: statistics::acceptance_length(&tallies(&steps))?,
                rate_by_depth: self.rate_by_depth(&steps),
                difference: statistics::paired_difference(&tallies(&pair), &tallies(&steps))?,
            })
        };
        // All or none: a pair must not pass for want of one of its controls.
        let controls: Option<Vec<_>> = controls.iter().enumerate().map(control).collect();
        let acceptance_length = statistics::acceptance_length(&tallies(&pair));
        Mode {
            sampling: "greedy".to_owned(),
            batch_size: 1,
            acceptance_length: acceptance_length.filter(|_| controls.is_some()),
            rate_by_depth: self.rate_by_depth(&pair),
            controls: controls.unwrap_or_default(),
            prompts: runs.into_iter().map(|run| run.result).collect(),
        }
    }

    fn rate_by_depth(&self, prompts: &[&[usize]]) -> Vec<f64> {
        let steps = prompts.concat();
        let reached = |depth| steps.iter().filter(|accepted| **accepted >= depth).count();
        let rate = |depth| statistics::rounded(reached(depth) as f64 / steps.len().max(1) as f64);
        (1..=self.tree.depth()).map(rate).collect()
    }
}

/// The steps that end before the output starts to loop.
fn before_loop(mut accepted: Vec<usize>, loops_from: Option<usize>) -> Vec<usize> {
    // The prefill gives the first token.
    let mut emitted = 1;
    accepted.retain(|accepted| {
        emitted += accepted + 1;
        loops_from.is_none_or(|onset| emitted <= onset)
    });
    accepted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_reaches_into_a_loop_does_not_count() {
        assert_eq!(before_loop(vec![0, 1, 3, 3], Some(4)), [0, 1]);
        assert_eq!(before_loop(vec![0, 1, 3, 3], Some(7)), [0, 1]);
        assert_eq!(before_loop(vec![0, 1, 3, 3], None), [0, 1, 3, 3]);
    }
}

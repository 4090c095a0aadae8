//! Smoke generation in one mode: the pair against plain decoding, and against broken copies of itself.

use std::collections::HashMap;

use super::controls::Control;
use super::halt::Halt;
use super::looping;
use super::results::{BehaviouralControl, Mode, PromptResult};
use super::setup::{Encoded, longest, sampler};
use super::statistics::{self, Tally};
use crate::pair::{ModeTable, TreeShape};
use crate::runtime::plain::{self, Plain};
use crate::runtime::{
    Decoder, Decoding, Draft, Generation, Replay, Request, Stop, TargetVerifier, Text, speculate,
};
use crate::support::digest::Digest;
use crate::support::progress;

/// Plain decoding and the controls take prompts together, up to this many and this many tokens.
const GROUP_PROMPTS: usize = 8;
const GROUP_TOKENS: usize = 4096;
const SAMPLING_SEED: u64 = 0;

pub struct Smoke<'a> {
    tree: TreeShape,
    stop: &'a Stop,
    draft_positions: Option<usize>,
    /// By prompt, since modes may share their prompts.
    plain: HashMap<Vec<u32>, Plain>,
}

pub struct Results {
    pub mode: Mode,
    /// The text that counts of each output.
    pub texts: Vec<Text>,
    /// What the pair made of the first prompt.
    pub first: Generation,
}

/// What one request gave: its output, and the steps of the pair and of each control.
struct Run {
    generation: Generation,
    output: Vec<u32>,
    pair: Vec<usize>,
    controls: Vec<Vec<usize>>,
}

/// How many sequences `mode` holds at one time: a whole number of its batches.
pub fn group_size(mode: &ModeTable, prompts: &[Encoded]) -> usize {
    let most = (GROUP_TOKENS / longest(prompts).max(1)).clamp(1, GROUP_PROMPTS.min(prompts.len()));
    mode.batch() * (most / mode.batch()).max(1)
}

impl<'a> Smoke<'a> {
    pub fn new(tree: TreeShape, stop: &'a Stop, draft_positions: Option<usize>) -> Self {
        Self {
            tree,
            stop,
            draft_positions,
            plain: HashMap::new(),
        }
    }

    pub fn run(
        &mut self,
        target: &Decoder,
        draft: &Draft,
        mode: &ModeTable,
        prompts: &[Encoded],
    ) -> Result<Results, Halt> {
        // With too few prompts to fill one batch, they come again.
        let filled = prompts.iter().cycle().take(prompts.len().max(mode.batch()));
        let requests = Request::all(filled.map(|prompt| &prompt.ids[..]), SAMPLING_SEED);
        let bar = progress::items(&mode.name().to_string(), requests.len());
        let mut runs = Vec::new();
        for group in requests.chunks(group_size(mode, prompts)) {
            if mode.name().is_greedy() {
                self.decode_plainly(target, &group[..group.len().min(prompts.len())])?;
            }
            runs.extend(self.run_group(target, draft, mode, group)?);
            bar.inc(group.len() as u64);
        }

        let mut results = Vec::new();
        let mut texts = Vec::new();
        for (number, Encoded { prompt, ids }) in prompts.iter().enumerate() {
            let plain = self.plain.get(ids).filter(|_| mode.name().is_greedy());
            let mut outputs = runs[number..]
                .iter()
                .step_by(prompts.len())
                .map(|run| &run.output[..]);
            let equals_plain =
                plain.map(|plain| outputs.all(|output| output == plain.generation.output_ids));
            let run = &mut runs[number];
            let loops_from = looping::onset(&run.output);
            for steps in run.controls.iter_mut().chain([&mut run.pair]) {
                keep_counted(steps, self.stop.max_new_tokens, loops_from);
            }
            let output_bytes: Vec<u8> = run.output.iter().flat_map(|id| id.to_le_bytes()).collect();
            results.push(PromptResult {
                id: prompt.id.clone(),
                category: prompt.category.clone(),
                output_tokens: run.output.len(),
                output_digest: Digest::sha256(&output_bytes),
                equals_plain,
                near_tie_at: None,
                loops_from,
                counted: Tally::of(&run.pair),
            });
            texts.push(Text {
                tokens: [ids, &run.output[..loops_from.unwrap_or(run.output.len())]].concat(),
                prompt_length: ids.len(),
            });
        }
        let longest_text = texts.iter().map(|text| text.tokens.len()).max();
        let mode = Mode {
            beyond_draft_positions: self
                .draft_positions
                .filter(|limit| Some(*limit) < longest_text),
            ..self.summarise(draft, mode, &runs[..prompts.len()], results)
        };
        let first = runs.swap_remove(0).generation;
        Ok(Results { mode, texts, first })
    }

    fn decode_plainly(&mut self, target: &Decoder, requests: &[Request]) -> Result<(), Halt> {
        let new = requests
            .iter()
            .filter(|request| !self.plain.contains_key(request.prompt));
        let new: Vec<Request> = new.copied().collect();
        let greedy = Decoding {
            stop: self.stop.clone(),
            sampler: None,
        };
        for (request, plain) in new.iter().zip(plain::decode(target, &new, &greedy)?) {
            if !plain.finite {
                return Err(Halt::not_finite());
            }
            self.plain.insert(request.prompt.to_vec(), plain);
        }
        Ok(())
    }

    fn run_group(
        &self,
        target: &Decoder,
        draft: &Draft,
        mode: &ModeTable,
        requests: &[Request],
    ) -> Result<Vec<Run>, Halt> {
        // A replay's last step needs to know the text one tree beyond the limit.
        let with_lookahead = Stop {
            max_new_tokens: self.stop.max_new_tokens + self.tree.depth(),
            ..self.stop.clone()
        };
        let live = TargetVerifier {
            target,
            sampler: sampler(mode),
        };
        let mut runs = Vec::new();
        let mut transcripts = Vec::new();
        for batch in requests.chunks(mode.batch()) {
            for (generation, transcript) in
                speculate(&live, draft, self.tree, batch, &with_lookahead)?
            {
                let output = generation.output_ids.iter().take(self.stop.max_new_tokens);
                transcripts.push(transcript);
                runs.push(Run {
                    output: output.copied().collect(),
                    pair: generation.accepted.clone(),
                    generation,
                    controls: Vec::new(),
                });
            }
        }
        for control in Control::all(draft) {
            let broken = transcripts
                .iter()
                .zip(requests)
                .map(|(sound, request)| control.transcript(sound, request.prompt));
            let broken: Vec<_> = broken.collect::<Result<_, _>>()?;
            let replays = speculate(
                &Replay(&broken),
                &control.draft(draft)?,
                self.tree,
                requests,
                self.stop,
            )?;
            runs.iter_mut()
                .zip(replays)
                .for_each(|(run, (replay, _))| run.controls.push(replay.accepted));
        }
        Ok(runs)
    }

    fn summarise(
        &self,
        draft: &Draft,
        mode: &ModeTable,
        runs: &[Run],
        prompts: Vec<PromptResult>,
    ) -> Mode {
        let counted: Vec<&Run> = runs.iter().filter(|run| !run.pair.is_empty()).collect();
        let tallies = |steps: &[&[usize]]| steps.iter().map(|s| Tally::of(s)).collect::<Vec<_>>();
        let pair: Vec<&[usize]> = counted.iter().map(|run| &run.pair[..]).collect();
        let control = |(index, control): (usize, &Control)| {
            let steps: Vec<&[usize]> = counted.iter().map(|run| &run.controls[index][..]).collect();
            Some(BehaviouralControl {
                name: control.name(),
                advisory: false,
                acceptance_length: statistics::acceptance_length(&tallies(&steps))?,
                rate_by_depth: self.rate_by_depth(&steps),
                difference: statistics::paired_difference(&tallies(&pair), &tallies(&steps))?,
            })
        };
        // All or none: a pair must not pass for want of one of its controls.
        let controls: Option<Vec<_>> = Control::all(draft)
            .iter()
            .enumerate()
            .map(control)
            .collect();
        Mode {
            name: mode.name(),
            beyond_draft_positions: None,
            acceptance_length: statistics::acceptance_length(&tallies(&pair))
                .filter(|_| controls.is_some()),
            rate_by_depth: self.rate_by_depth(&pair),
            controls: controls.unwrap_or_default(),
            prompts,
        }
    }

    fn rate_by_depth(&self, prompts: &[&[usize]]) -> Vec<f64> {
        let steps = prompts.concat();
        let reached = |depth| steps.iter().filter(|accepted| **accepted >= depth).count();
        let rate = |depth| statistics::rounded(reached(depth) as f64 / steps.len().max(1) as f64);
        (1..=self.tree.depth()).map(rate).collect()
    }
}

/// Keeps the steps that start before the limit, and end before the output starts to loop.
pub fn keep_counted(accepted: &mut Vec<usize>, limit: usize, loops_from: Option<usize>) {
    // The prefill gives the first token.
    let mut emitted = 1;
    accepted.retain(|accepted| {
        let starts_in_time = emitted < limit;
        emitted += accepted + 1;
        starts_in_time && loops_from.is_none_or(|onset| emitted <= onset)
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_reaches_into_a_loop_or_starts_past_the_limit_does_not_count() {
        for (limit, loops_from, counted) in [
            (48, Some(4), &[0, 1][..]),
            (48, Some(7), &[0, 1]),
            (48, None, &[0, 1, 3, 3]),
            (8, None, &[0, 1, 3]),
            (9, None, &[0, 1, 3, 3]),
        ] {
            let mut accepted = vec![0, 1, 3, 3];
            keep_counted(&mut accepted, limit, loops_from);
            assert_eq!(accepted, counted);
        }
    }
}

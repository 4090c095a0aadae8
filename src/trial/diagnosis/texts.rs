//! The texts of a search: a few choose a fix, and others, with other prompts, confirm it.

use std::collections::HashSet;
use std::path::Path;

use crate::error::Result;
use crate::runtime::memory::RESIDUAL_COPIES;
use crate::runtime::{Decoder, Decoding, Reading, Request, Stop, Text, plain};
use crate::trial::chat::Style;
use crate::trial::looping;
use crate::trial::plan::DEFAULT_MAX_NEW_TOKENS;
use crate::trial::prompts::PromptSet;
use crate::trial::setup::Setup;

const CHOOSING: usize = 8;
/// A text that chooses is kept with the hidden states of every layer, and run some hundred times.
const MOST_CHOOSING_TOKENS: usize = 320;
const MOST_OWN_CONFIRMING: usize = 24;
const MOST_CONFIRMING_TOKENS: usize = 2048;
const MOST_BUILT_IN_CONFIRMING: usize = 32;
const ANSWER_TOKENS: std::ops::RangeInclusive<usize> = 4..=64;
/// A paired test needs this many.
const LEAST_CONFIRMING: usize = 2;

/// For each token of a streamed text, beside its taps: those in flight, and the final one twice.
pub const STREAMED_STATES: usize = RESIDUAL_COPIES as usize + 2;

/// Model-written, on other prompts than those of the built-in set.
const HELD_OUT: &str = include_str!("held-out-1.jsonl");

/// Has the target read texts, and keep the inputs of these layers. A probe leaves out any text for
/// which it did not keep them.
pub type Read<'a> = &'a dyn Fn(&[Text], &[usize]) -> Result<Vec<Reading>>;

pub struct Texts {
    pub choosing: Vec<Text>,
    /// The trial's own, and then built-in ones, which are read only if those leave it open.
    pub confirming: [Vec<Text>; 2],
}

impl Texts {
    /// `own` are the trial's. Absent if there are too few, and the target cannot read the built-in ones.
    pub fn new(setup: &Setup, own: &[Text]) -> Option<Self> {
        let name = "held-out-1.jsonl";
        let held_out = PromptSet::from_bytes(name, Path::new(name), HELD_OUT.as_bytes());
        let sets = [
            PromptSet::built_in_transcripts(),
            held_out.expect("it is tested"),
        ];
        let style = setup.encoder.style(None);
        let built_in = sets
            .iter()
            .flat_map(|set| of_set(setup, set, style))
            .flatten();
        Self::split(own.iter().cloned(), built_in)
    }

    fn split(
        own: impl Iterator<Item = Text>,
        built_in: impl Iterator<Item = Text>,
    ) -> Option<Self> {
        let mut prompts = HashSet::new();
        let mut usable = |mut text: Text| {
            text.tokens
                .truncate(text.prompt_length + ANSWER_TOKENS.end());
            let is_usable = ANSWER_TOKENS.contains(&text.answer_length())
                && text.tokens.len() <= MOST_CONFIRMING_TOKENS
                && prompts.insert(text.tokens[..text.prompt_length].to_vec());
            is_usable.then_some(text)
        };
        let own = spread(
            own.filter_map(&mut usable).collect(),
            CHOOSING + MOST_OWN_CONFIRMING,
        );
        let mut built_in: Vec<Text> = built_in.filter_map(usable).collect();

        // Texts take turns, so that each part has every kind of prompt.
        let is_short = |text: &&Text| text.tokens.len() <= MOST_CHOOSING_TOKENS;
        let mut choosing = spread(
            own.iter().step_by(2).filter(is_short).cloned().collect(),
            CHOOSING,
        );
        let own: Vec<Text> = own
            .into_iter()
            .filter(|text| !choosing.contains(text))
            .collect();
        let missing = (CHOOSING - choosing.len()).min(built_in.len() / 2);
        choosing.extend(built_in.drain(..missing));
        built_in.truncate(MOST_BUILT_IN_CONFIRMING);

        (!choosing.is_empty() && own.len() + built_in.len() >= LEAST_CONFIRMING).then_some(Self {
            choosing,
            confirming: [own, built_in],
        })
    }

    /// A probe reads them all before it knows whether it will need them, so it takes fewer. The first
    /// to confirm are short, since they are kept at as many layers as those that choose.
    pub fn for_one_pass(self) -> Self {
        let [mut others, built_in] = self.confirming;
        let room = MOST_OWN_CONFIRMING.saturating_sub(others.len());
        others.extend(built_in.into_iter().take(room));
        let is_short = |text: &mut Text| text.tokens.len() <= MOST_CHOOSING_TOKENS;
        let first = others.extract_if(.., is_short).take(CHOOSING).collect();
        Self {
            choosing: self.choosing,
            confirming: [first, others],
        }
    }
}

/// Absent if the target cannot read them.
pub fn of_set(setup: &Setup, set: &PromptSet, style: Style) -> Option<Vec<Text>> {
    let transcripts = setup.transcripts(set, style, DEFAULT_MAX_NEW_TOKENS).ok()?;
    Some(transcripts.into_iter().map(|(_, text)| text).collect())
}

/// The same prompts with the target's own answers, which are what a draft meets in service.
pub fn answered_by(target: &Decoder, texts: &[Text], stop: &Stop) -> Result<Vec<Text>> {
    let greedy = Decoding {
        stop: Stop {
            max_new_tokens: DEFAULT_MAX_NEW_TOKENS,
            ..stop.clone()
        },
        sampler: None,
    };
    let mut answered = Vec::new();
    for group in texts.chunks(CHOOSING) {
        let requests = Request::all(
            group.iter().map(|text| &text.tokens[..text.prompt_length]),
            0,
        );
        for (request, plain) in requests
            .iter()
            .zip(plain::decode(target, &requests, &greedy)?)
        {
            let mut answer = plain.generation.output_ids;
            answer.truncate(looping::onset(&answer).unwrap_or(usize::MAX));
            answered.extend(ANSWER_TOKENS.contains(&answer.len()).then(|| Text {
                tokens: [request.prompt, &answer].concat(),
                prompt_length: request.prompt.len(),
            }));
        }
    }
    Ok(answered)
}

/// Up to `most`, at even steps.
fn spread(texts: Vec<Text>, most: usize) -> Vec<Text> {
    let count = texts.len().min(most);
    (0..count)
        .map(|number| texts[number * texts.len() / count].clone())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(prompts: std::ops::Range<u32>, answer: u32) -> impl Iterator<Item = Text> {
        prompts.map(move |prompt| Text {
            tokens: [prompt].into_iter().chain(answer..answer + 20).collect(),
            prompt_length: 1,
        })
    }

    #[test]
    fn no_prompt_both_chooses_and_confirms() {
        for (own, sizes) in [(16, [8, 8, 32]), (3, [8, 1, 32]), (500, [8, 24, 0])] {
            let split = Texts::split(texts(0..own, 0), texts(0..48, 7)).unwrap();
            let parts = [&split.choosing, &split.confirming[0], &split.confirming[1]];
            assert_eq!(parts.map(Vec::len), sizes);
            let prompts: HashSet<u32> = parts.into_iter().flatten().map(|t| t.tokens[0]).collect();
            assert_eq!(prompts.len(), sizes.iter().sum::<usize>());
        }
        assert!(Texts::split(texts(0..3, 0), texts(0..0, 0)).is_none());
    }
}

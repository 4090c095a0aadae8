//! The texts of a probe, and how much of each answer is measured.

use super::halt::Attempt;
use super::prompts::{Prompt, PromptSet};
use super::setup::Setup;
use crate::runtime::Text;

/// The last verify step may reach this far beyond the token limit. It is the same for every tree,
/// so that one pass of the target serves them all.
const LOOKAHEAD_TOKENS: usize = 16;

pub struct Measured<'a> {
    pub prompt: &'a Prompt,
    /// Of the answer, up to the token limit or a loop.
    pub tokens: usize,
    pub ends_in_a_loop: bool,
}

/// The built-in answers are no target's own, so no more of them is read than is measured.
pub fn for_a_probe<'s>(
    setup: &Setup,
    set: &'s PromptSet,
    looks_ahead: bool,
) -> Attempt<(Vec<Measured<'s>>, Vec<Text>)> {
    let limit = setup.stop.max_new_tokens;
    let lookahead = if looks_ahead { LOOKAHEAD_TOKENS } else { 0 };
    let room = setup.target.positions().unwrap_or(usize::MAX);
    let is_known = |id: &&u32| (**id as usize) < setup.target.model.vocab;
    let lengthened = |(prompt, mut text): (&'s Prompt, Text)| {
        let answer = setup.answer(set, prompt, limit + lookahead)?;
        let tokens = text.answer_length();
        let ends_in_a_loop = tokens < answer.len().min(limit);
        if !ends_in_a_loop {
            let more = answer.iter().skip(tokens).take_while(is_known);
            text.tokens.extend(more.take(room - text.tokens.len()));
        }
        Ok((
            Measured {
                prompt,
                tokens,
                ends_in_a_loop,
            },
            text,
        ))
    };
    let transcripts = setup.transcripts(set, setup.encoder.style(None), limit)?;
    transcripts.into_iter().map(lengthened).collect()
}

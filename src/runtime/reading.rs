//! The target reads fixed texts, and says what it would write next.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::backend::Buffer;
use super::decode::choice::choose;
use super::decode::verifier::Transcript;
use super::decoder::Decoder;
use super::rows::{SCORED_ROWS, chunks};
use super::weights::Linear;
use crate::error::Result;

/// In place of a tap: what a draft with none reads.
pub const FINAL: usize = usize::MAX;

/// A prompt, and an answer of at least one token.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Text {
    pub tokens: Vec<u32>,
    pub prompt_length: usize,
}

#[derive(Clone)]
pub struct Reading {
    pub text: Text,
    /// The target's own next token, after each token of the answer.
    pub choices: Vec<u32>,
    /// At the taps that were asked for, and at `FINAL`.
    pub(super) states: BTreeMap<usize, States>,
}

/// Gives a row for each token. A probe keeps them in less room than a buffer takes.
pub(super) type States = Arc<dyn Fn() -> Result<Buffer> + Send + Sync>;

#[derive(Serialize, Deserialize)]
pub(super) struct Choices {
    pub tokens: Vec<u32>,
    /// Whether every logit was a number.
    pub finite: bool,
}

impl Text {
    pub fn answer_length(&self) -> usize {
        self.tokens.len() - self.prompt_length
    }
}

impl Choices {
    /// `states` are those of the whole text, after the final norm.
    pub fn new(lm_head: &Linear, text: &Text, states: &Buffer) -> Result<Self> {
        let mut choices = Vec::new();
        for (first, rows) in chunks(text.answer_length(), SCORED_ROWS) {
            let logits = lm_head.forward(&states.narrow_rows(text.prompt_length + first, rows)?)?;
            choices.extend(choose(lm_head.backend, &logits, None)?);
        }
        Ok(Self {
            finite: choices.iter().all(|choice| choice.finite),
            tokens: choices.iter().map(|choice| choice.token).collect(),
        })
    }
}

impl Reading {
    pub fn has(&self, taps: &[usize]) -> bool {
        taps.iter().all(|tap| self.states.contains_key(tap))
    }

    /// As a draft with these taps, in this order, would be given it. They must have been kept.
    pub fn transcript(&self, taps: &[usize]) -> Result<Transcript> {
        let taps = if taps.is_empty() { &[FINAL] } else { taps };
        let each = taps.iter().map(|tap| self.states[tap]());
        Ok(Transcript {
            tokens: self.text.tokens.clone(),
            hidden_states: Buffer::join_columns(&each.collect::<Result<Vec<_>>>()?)?,
        })
    }
}

impl Decoder {
    /// Keeps the inputs of `layers`, which ascend.
    pub fn read(&self, texts: &[Text], layers: &[usize]) -> Result<Vec<Reading>> {
        let read = |text: &Text| {
            let mut state = self.new_state();
            let mut pass = self.forward(&text.tokens, [state.extend(text.tokens.len())], layers)?;
            let choices = Choices::new(&self.embeddings.lm_head, text, &pass.states)?;
            let tapped = layers.iter().copied().zip(std::mem::take(&mut pass.tapped));
            let kept = tapped.chain([(FINAL, pass.hidden_states()?)]);
            let shared = |states: Buffer| -> States { Arc::new(move || Ok(states.clone())) };
            Ok(Reading {
                text: text.clone(),
                choices: choices.tokens,
                states: kept.map(|(tap, states)| (tap, shared(states))).collect(),
            })
        };
        texts.iter().map(read).collect()
    }
}

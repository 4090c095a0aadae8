//! The target reads fixed texts, whole or one layer at a time, and says what it would write next.

use std::collections::BTreeMap;

use candle_core::Tensor;

use super::decode::choice::choose;
use super::decode::verifier::Transcript;
use super::decoder::{self, Decoder, Pass};
use super::layers::{Batch, mean_of_streams};
use super::opened::Opened;
use super::rows::{SCORED_ROWS, chunks};
use super::state::SequenceState;
use super::weights::Linear;
use crate::error::Result;
use crate::support::progress;

/// A prompt, and an answer of at least one token.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Text {
    pub tokens: Vec<u32>,
    pub prompt_length: usize,
}

#[derive(Clone)]
pub struct Reading {
    pub text: Text,
    /// The target's own next token, after each token of the answer.
    pub choices: Vec<u32>,
    /// Whether every logit was a number.
    pub finite: bool,
    /// The inputs of the layers that were asked for.
    inputs: BTreeMap<usize, Tensor>,
    /// After the final norm.
    states: Tensor,
    streams: Option<Tensor>,
}

impl Text {
    pub fn answer_length(&self) -> usize {
        self.tokens.len() - self.prompt_length
    }
}

impl Reading {
    fn new(lm_head: &Linear, text: &Text, layers: &[usize], pass: Pass) -> Result<Self> {
        let mut choices = Vec::new();
        for (first, rows) in chunks(text.answer_length(), SCORED_ROWS) {
            let logits =
                lm_head.forward(&pass.states.narrow(0, text.prompt_length + first, rows)?)?;
            choices.extend(choose(lm_head, &logits, None)?);
        }
        Ok(Self {
            text: text.clone(),
            finite: choices.iter().all(|choice| choice.finite),
            choices: choices.iter().map(|choice| choice.token).collect(),
            inputs: layers.iter().copied().zip(pass.tapped).collect(),
            states: pass.states,
            streams: pass.streams,
        })
    }

    /// As a draft with these taps, in this order, would be given it. They must have been kept.
    pub fn transcript(&self, taps: &[usize]) -> Result<Transcript> {
        let pass = Pass {
            states: self.states.clone(),
            streams: self.streams.clone(),
            tapped: taps.iter().map(|tap| self.inputs[tap].clone()).collect(),
        };
        Ok(Transcript {
            tokens: self.text.tokens.clone(),
            hidden_states: pass.hidden_states()?,
        })
    }
}

impl Decoder {
    /// Keeps the inputs of `layers`, which ascend.
    pub fn read(&self, texts: &[Text], layers: &[usize]) -> Result<Vec<Reading>> {
        let read = |text: &Text| {
            let mut state = self.new_state();
            let pass = self.forward(&text.tokens, [state.extend(text.tokens.len())], layers)?;
            Reading::new(&self.embeddings.lm_head, text, layers, pass)
        };
        texts.iter().map(read).collect()
    }
}

impl Opened<'_> {
    /// As `Decoder::read`, with one layer in memory at a time: all the texts go through it, and
    /// then it is dropped. `layers` gives those to keep for a text, by its number.
    pub fn stream<'l>(
        &self,
        texts: &[Text],
        layers: impl Fn(usize) -> &'l [usize],
    ) -> Result<Vec<Reading>> {
        let Self { weights, runnable } = self;
        let depth = runnable.spec.layers.len();
        let mut states: Vec<_> = texts.iter().map(|_| SequenceState::new(depth)).collect();
        let segments = states
            .iter_mut()
            .zip(texts)
            .map(|(state, text)| state.extend(text.tokens.len()));
        let tokens: Vec<u32> = texts
            .iter()
            .flat_map(|text| &text.tokens)
            .copied()
            .collect();
        let embedded = weights
            .weight(&runnable.spec.embed_tokens.name)?
            .rows(weights.backend, &tokens)?;

        let bar = progress::items("streaming layers", depth);
        let mut tapped = vec![Vec::new(); texts.len()];
        let tap = |index: usize, residual: &Tensor, batch: &mut Batch| {
            if let Some(done) = index.checked_sub(1) {
                batch.forget(done);
                bar.inc(1);
            }
            for (number, own) in by_text(residual, texts)?.into_iter().enumerate() {
                if layers(number).contains(&index) {
                    // A copy, or it would keep every text's rows in memory.
                    tapped[number]
                        .push(mean_of_streams(&own, runnable.model.hidden)?.force_contiguous()?);
                }
            }
            Ok(())
        };
        let in_turn = decoder::load_layers(weights, runnable);
        let residual = decoder::run_layers(
            in_turn,
            embedded,
            &mut Batch::new(segments).with_tokens(&tokens),
            tap,
        )?;

        let norm = decoder::load_final_norm(weights, runnable)?;
        let lm_head = self.load_embeddings()?.lm_head;
        let passes = by_text(&residual, texts)?
            .into_iter()
            .zip(tapped)
            .enumerate();
        passes
            .map(|(number, (residual, tapped))| {
                Reading::new(
                    &lm_head,
                    &texts[number],
                    layers(number),
                    Pass::new(&norm, residual, tapped)?,
                )
            })
            .collect()
    }
}

fn by_text(all: &Tensor, texts: &[Text]) -> Result<Vec<Tensor>> {
    let mut parts = Vec::new();
    let mut first = 0;
    for text in texts {
        parts.push(all.narrow(0, first, text.tokens.len())?);
        first += text.tokens.len();
    }
    Ok(parts)
}

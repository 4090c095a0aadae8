//! The target reads fixed texts, whole or one layer at a time, and says what it would write next.

use std::collections::BTreeMap;

use candle_core::Tensor;

use super::decode::choose;
use super::decode::verifier::Transcript;
use super::decoder::{Decoder, Ends, Pass};
use super::layers::Layer;
use super::layers::rope::Rope;
use super::runnable::Opened;
use super::state::KvCache;
use super::{CHUNK_ROWS, chunks};
use crate::error::Result;
use crate::support::progress;

/// Rows that go through an output head together.
pub const SCORED_ROWS: usize = 64;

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
}

impl Text {
    pub fn answer_length(&self) -> usize {
        self.tokens.len() - self.prompt_length
    }
}

impl Reading {
    fn new(ends: &Ends, text: &Text, layers: &[usize], pass: Pass) -> Result<Self> {
        let mut choices = Vec::new();
        for (first, rows) in chunks(text.answer_length(), SCORED_ROWS) {
            let logits =
                ends.head
                    .forward(&pass.states.narrow(0, text.prompt_length + first, rows)?)?;
            choices.extend(choose(&ends.head, &logits, None)?);
        }
        Ok(Self {
            text: text.clone(),
            finite: choices.iter().all(|choice| choice.finite),
            choices: choices.iter().map(|choice| choice.token).collect(),
            inputs: layers.iter().copied().zip(pass.tapped).collect(),
            states: pass.states,
        })
    }

    /// As a draft with these taps, in this order, would be given it. They must have been kept.
    pub fn transcript(&self, taps: &[usize]) -> Result<Transcript> {
        let pass = Pass {
            states: self.states.clone(),
            tapped: taps.iter().map(|tap| self.inputs[tap].clone()).collect(),
        };
        Ok(Transcript {
            tokens: self.text.tokens.clone(),
            features: pass.features()?,
        })
    }
}

impl Decoder {
    /// Keeps the inputs of `layers`, which ascend.
    pub fn read(&self, texts: &[Text], layers: &[usize]) -> Result<Vec<Reading>> {
        let read = |text: &Text| {
            let pass = self.take_in(&text.tokens, &mut self.new_cache(), layers)?;
            Reading::new(&self.ends, text, layers, pass)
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
        let (weights, model, block) = (&self.weights, self.runnable.model, self.runnable.block);
        let embed = |text: &Text| {
            weights
                .weight(&model.names.embedding())?
                .rows(weights.on, &text.tokens)
        };
        let mut streams: Vec<Tensor> = texts.iter().map(embed).collect::<Result<_>>()?;
        let mut tapped = vec![Vec::new(); texts.len()];
        let mut keep = |index: usize, streams: &[Tensor]| {
            for (number, (tapped, stream)) in tapped.iter_mut().zip(streams).enumerate() {
                tapped.extend(layers(number).contains(&index).then(|| stream.clone()));
            }
        };

        let (rope, bar) = (
            Rope::new(weights.on, block),
            progress::items("streaming layers", model.layers),
        );
        for index in 0..model.layers {
            keep(index, &streams);
            let layer = Layer::load(
                weights,
                &model.names.in_layer(index, ""),
                block,
                index,
                true,
            )?;
            for stream in &mut streams {
                let mut cache = KvCache::new(1);
                let parts = chunks(stream.dim(0)?, CHUNK_ROWS).map(|(first, rows)| {
                    let batch = &mut [cache.causal(rows)];
                    layer.forward(
                        &stream.narrow(0, first, rows)?,
                        &rope.angles(batch)?,
                        batch,
                        0,
                    )
                });
                *stream = Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 0)?;
            }
            bar.inc(1);
        }
        keep(model.layers, &streams);

        let ends = Ends::load(weights, model, block)?;
        let finish = |(number, (stream, tapped)): (usize, (Tensor, Vec<Tensor>))| {
            let states = ends.norm.forward(&stream)?;
            Reading::new(
                &ends,
                &texts[number],
                layers(number),
                Pass { states, tapped },
            )
        };
        streams
            .into_iter()
            .zip(tapped)
            .enumerate()
            .map(finish)
            .collect()
    }
}

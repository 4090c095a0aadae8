//! Greedy decoding with the target alone: no tree, no mask and no compaction.

use std::time::Instant;

use candle_core::Tensor;

use super::cache::{KvCache, Segment};
use super::decoder::Decoder;
use super::pick_rows;
use super::speculate::Stop;
use crate::error::Result;

/// What the target wrote after a prompt, and what a draft would have read on the way.
#[derive(Clone, Debug)]
pub struct Transcript {
    /// The prompt and then the output.
    pub tokens: Vec<u32>,
    pub prompt_length: usize,
    /// A row for each token but the last.
    pub features: Tensor,
    /// Whether every logit was a number.
    pub finite: bool,
    /// For the whole batch, prefill left out.
    pub decode_seconds: f64,
}

impl Transcript {
    pub fn output(&self) -> &[u32] {
        &self.tokens[self.prompt_length..]
    }

    /// The same text, with every position given the features of a random one.
    pub fn with_shuffled_features(&self, rng: &mut fastrand::Rng) -> Result<Self> {
        let mut order: Vec<usize> = (0..self.features.dim(0)?).collect();
        rng.shuffle(&mut order);
        Ok(Self {
            features: pick_rows(&self.features, &order)?,
            ..self.clone()
        })
    }
}

struct Sequence {
    cache: KvCache,
    output: Vec<u32>,
    features: Vec<Tensor>,
    finite: bool,
}

/// The prompts are decoded together, since reading the weights is most of a step's cost.
pub fn decode(target: &Decoder, prompts: &[&[u32]], stop: &Stop) -> Result<Vec<Transcript>> {
    let mut sequences = Vec::new();
    for prompt in prompts {
        let mut cache = target.new_cache();
        let (choice, features) = target.prefill(prompt, &mut cache)?;
        sequences.push(Sequence {
            cache,
            output: vec![choice.token],
            features: vec![features],
            finite: choice.finite,
        });
    }

    let started = Instant::now();
    loop {
        let mut running: Vec<&mut Sequence> = sequences.iter_mut().collect();
        running.retain(|sequence| !stop.is_reached(&sequence.output));
        if running.is_empty() {
            break;
        }
        let tokens: Vec<u32> = running
            .iter()
            .map(|s| s.output[s.output.len() - 1])
            .collect();
        let mut batch: Vec<Segment> = running.iter_mut().map(|s| s.cache.causal(1)).collect();
        let pass = target.forward(&tokens, &mut batch)?;
        for (row, choice) in target.choose(&pass.states)?.into_iter().enumerate() {
            running[row].output.push(choice.token);
            running[row].features.push(pass.features.narrow(0, row, 1)?);
            running[row].finite &= choice.finite;
        }
    }

    let decode_seconds = started.elapsed().as_secs_f64();
    let transcript = |(prompt, sequence): (&&[u32], Sequence)| {
        Ok(Transcript {
            tokens: [prompt, &sequence.output[..]].concat(),
            prompt_length: prompt.len(),
            features: Tensor::cat(&sequence.features, 0)?,
            finite: sequence.finite,
            decode_seconds,
        })
    };
    prompts.iter().zip(sequences).map(transcript).collect()
}

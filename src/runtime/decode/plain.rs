//! Decoding with the target alone: no tree, no mask and no compaction.

use std::time::Instant;

use fastrand::Rng;

use super::choice::{choose, toss};
use super::generation::Generation;
use super::request::{Decoding, Request};
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::decoder::Decoder;
use crate::runtime::state::SequenceState;

#[derive(Clone, Debug)]
pub struct Plain {
    pub generation: Generation,
    /// Whether every logit was a number.
    pub finite: bool,
}

struct Sequence {
    state: SequenceState,
    rng: Rng,
    plain: Plain,
}

/// The prompts are decoded together, since reading the weights is most of a step's cost.
pub fn decode(target: &Decoder, requests: &[Request], decoding: &Decoding) -> Result<Vec<Plain>> {
    let emit = |sequences: &mut [&mut Sequence], logits: &Buffer| -> Result<()> {
        let coins = toss(sequences.iter_mut().map(|sequence| &mut sequence.rng), 1);
        let choices = choose(target.backend, logits, decoding.sampler.zip(Some(&coins)))?;
        for (Sequence { plain, .. }, choice) in sequences.iter_mut().zip(choices) {
            plain.generation.output_ids.push(choice.token);
            plain.finite &= choice.finite;
        }
        Ok(())
    };

    let arrived = Instant::now();
    let mut sequences = Vec::new();
    for request in requests {
        let started = Instant::now();
        let mut sequence = Sequence {
            state: target.new_state(),
            rng: Rng::with_seed(request.seed),
            plain: Plain {
                generation: Generation::default(),
                finite: true,
            },
        };
        let (logits, _) = target.prefill(request.prompt, &mut sequence.state, &[])?;
        emit(&mut [&mut sequence], &logits)?;
        sequence.plain.generation.prefill_seconds = started.elapsed().as_secs_f64();
        sequence.plain.generation.first_token_seconds = arrived.elapsed().as_secs_f64();
        sequences.push(sequence);
    }

    let started = Instant::now();
    let mut running: Vec<&mut Sequence> = sequences.iter_mut().collect();
    loop {
        running.retain_mut(|Sequence { plain, .. }| {
            plain.generation.decode_seconds = started.elapsed().as_secs_f64();
            !decoding.stop.is_reached(&plain.generation.output_ids)
        });
        if running.is_empty() {
            return Ok(sequences
                .into_iter()
                .map(|sequence| sequence.plain)
                .collect());
        }
        let last_tokens = running
            .iter()
            .flat_map(|s| s.plain.generation.output_ids.last());
        let tokens: Vec<u32> = last_tokens.copied().collect();
        let segments = running.iter_mut().map(|sequence| sequence.state.extend(1));
        let states = target.forward(&tokens, segments, &[])?.states;
        emit(&mut running, &target.embeddings.lm_head.forward(&states)?)?;
    }
}

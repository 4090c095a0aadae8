//! DSpark's Markov head and DFlash2's selector: a position's logits, given the token before it.

use crate::checkpoint::spec::{Candidates, CorrectionSpec, Mix};
use crate::error::Result;
use crate::runtime::backend::cpu::Cpu;
use crate::runtime::backend::{Binary, Buffer, Unary};
use crate::runtime::layers::linear;
use crate::runtime::weights::{Linear, Weight, WeightStore};

#[derive(Clone)]
pub struct Correction {
    predecessors: Weight,
    mix: Option<(Mix, Linear)>,
    successors: Linear,
    candidates: Option<Candidates>,
}

impl Correction {
    /// `most` is how many candidates an engine allows a head that would take every token.
    pub fn load(weights: &WeightStore, spec: &CorrectionSpec, most: Option<usize>) -> Result<Self> {
        let allowed = most.map(|count| Candidates {
            count,
            scale: 1.0,
            cap: None,
        });
        Ok(Self {
            predecessors: weights.weight(&spec.predecessors.name)?,
            mix: match &spec.mix {
                Some((mix, own)) => Some((*mix, linear(weights, own)?)),
                None => None,
            },
            successors: weights.place(weights.weight(&spec.successors.name)?)?,
            candidates: spec.candidates.or(allowed),
        })
    }

    /// For one position of several blocks. `memory` passes from one position to the next.
    pub fn apply(
        &self,
        logits: &Buffer,
        states: &Buffer,
        previous: &[u32],
        memory: &mut Option<Buffer>,
    ) -> Result<Buffer> {
        let backend = self.successors.backend;
        let latent = self.mixed(self.predecessors.rows(backend, previous)?, states, memory)?;
        match self.candidates {
            Some(candidates) => self.among(candidates, logits, &latent),
            None => logits.plus(&self.successors.forward(&latent)?),
        }
    }

    fn mixed(&self, rows: Buffer, states: &Buffer, memory: &mut Option<Buffer>) -> Result<Buffer> {
        let Some((mix, linear)) = &self.mix else {
            return Ok(rows);
        };
        let project = |parts: &[&Buffer]| linear.forward(&Buffer::join_columns(parts)?);
        match mix {
            Mix::Product => linear.forward(states)?.times(&rows),
            Mix::Gated => project(&[states, &rows])?.combine(Binary::SigmoidGate, &rows),
            Mix::Recurrent => {
                let zeros = || Buffer::zeros(rows.device(), rows.shape());
                let before = memory.take().map_or_else(zeros, Ok)?;
                let parts = project(&[&before, &rows, states])?.split(3)?;
                let tanh = |part: &Buffer| part.map(Unary::SoftCap(1.0));
                let kept = parts[0].map(Unary::Sigmoid)?;
                let replaced = kept.map(Unary::Affine {
                    scale: -1.0,
                    offset: 1.0,
                })?;
                *memory = Some(
                    kept.times(&before)?
                        .plus(&replaced.times(&tanh(&parts[1])?)?)?,
                );
                tanh(&parts[2])
            }
        }
    }

    /// Only the candidates' rows of `successors` are read.
    fn among(&self, candidates: Candidates, logits: &Buffer, latent: &Buffer) -> Result<Buffer> {
        let Candidates { count, scale, cap } = candidates;
        let backend = self.successors.backend;
        let [blocks, vocab] = logits.shape();
        let mut scores = vec![f32::NEG_INFINITY; blocks * vocab];
        let likeliest = backend.top_k(logits, count.min(vocab))?;
        let each = likeliest.iter().zip(latent.to_rows()?);
        for ((best, latent), scores) in each.zip(scores.chunks_mut(vocab)) {
            let ids = Vec::from_iter(best.iter().map(|entry| entry.index as u32));
            let successors = self.successors.weight.rows(&Cpu, &ids)?;
            for (entry, successor) in best.iter().zip(successors.to_rows()?) {
                let logit = entry.logit * scale;
                let bias: f32 = successor.iter().zip(&latent).map(|(a, b)| a * b).sum();
                scores[entry.index] = cap.map_or(logit, |cap| cap * (logit / cap).tanh()) + bias;
            }
        }
        Buffer::new(backend, [blocks, vocab], scores)
    }
}

//! DSpark's Markov head and DFlash2's selector: a position's logits, given the token before it.

use candle_core::Tensor;
use candle_nn::ops::sigmoid;

use crate::checkpoint::spec::{Candidates, CorrectionSpec, Mix};
use crate::error::Result;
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
        logits: &Tensor,
        states: &Tensor,
        previous: &[u32],
        memory: &mut Option<Tensor>,
    ) -> Result<Tensor> {
        let backend = self.successors.backend;
        let latent = self.mixed(self.predecessors.rows(backend, previous)?, states, memory)?;
        match self.candidates {
            Some(candidates) => self.among(candidates, logits, &latent),
            None => backend.add(logits, &self.successors.forward(&latent)?),
        }
    }

    fn mixed(&self, rows: Tensor, states: &Tensor, memory: &mut Option<Tensor>) -> Result<Tensor> {
        let Some((mix, linear)) = &self.mix else {
            return Ok(rows);
        };
        let project = |parts: &[&Tensor]| linear.forward(&Tensor::cat(parts, 1)?);
        Ok(match mix {
            Mix::Product => (linear.forward(states)? * &rows)?,
            Mix::Gated => (sigmoid(&project(&[states, &rows])?)? * &rows)?,
            Mix::Recurrent => {
                let before = memory.take().map_or_else(|| rows.zeros_like(), Ok)?;
                let parts = project(&[&before, &rows, states])?.chunk(3, 1)?;
                let kept = sigmoid(&parts[0].contiguous()?)?;
                let new = (kept.affine(-1.0, 1.0)? * parts[1].tanh()?)?;
                *memory = Some(((kept * before)? + new)?);
                parts[2].tanh()?
            }
        })
    }

    /// Only the candidates' rows of `successors` are read.
    fn among(&self, candidates: Candidates, logits: &Tensor, latent: &Tensor) -> Result<Tensor> {
        let Candidates { count, scale, cap } = candidates;
        let backend = self.successors.backend;
        let (blocks, vocab) = logits.dims2()?;
        let mut scores = vec![f32::NEG_INFINITY; blocks * vocab];
        let likeliest = backend.top_k(logits, count.min(vocab))?;
        let each = likeliest.iter().zip(latent.to_vec2::<f32>()?);
        for ((best, latent), scores) in each.zip(scores.chunks_mut(vocab)) {
            let ids = Vec::from_iter(best.iter().map(|entry| entry.index as u32));
            let successors = self.successors.weight.rows(backend, &ids)?;
            for (entry, successor) in best.iter().zip(successors.to_vec2::<f32>()?) {
                let logit = entry.logit * scale;
                let bias: f32 = successor.iter().zip(&latent).map(|(a, b)| a * b).sum();
                scores[entry.index] = cap.map_or(logit, |cap| cap * (logit / cap).tanh()) + bias;
            }
        }
        Ok(Tensor::from_vec(scores, (blocks, vocab), backend.device())?)
    }
}

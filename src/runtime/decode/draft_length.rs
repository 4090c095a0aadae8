//! How long a chain is drafted in each round (AdaEAGLE, arXiv 2412.18910).

use super::predictor::Predictor;
use crate::error::{Error, Result};
use crate::pair::TreeShape;
use crate::runtime::backend::Buffer;
use crate::runtime::weights::Weight;

/// The default always drafts the whole tree.
#[derive(Clone, Copy, Default)]
pub struct DraftLengthPolicy<'a> {
    pub length: Length<'a>,
    /// Drafting ends with the token that takes the chain's probability below this.
    pub threshold: Option<f32>,
}

/// What is decided before a round.
#[derive(Clone, Copy, Default)]
pub enum Length<'a> {
    #[default]
    Whole,
    /// With the target's embedding.
    Predicted(&'a Predictor, &'a Weight),
    /// For each request, how many drafted tokens would be accepted after each output token.
    Known(&'a [&'a [usize]]),
}

/// A request's number, its output so far, and the target's final state that gave the last token.
pub type History<'a> = (usize, &'a [u32], Option<&'a Buffer>);

impl DraftLengthPolicy<'_> {
    /// A batch verifies as many tokens for each request, so it drafts as far as any of its requests wants.
    pub(super) fn shape<'h>(
        &self,
        whole: TreeShape,
        batch: impl Iterator<Item = History<'h>>,
    ) -> Result<TreeShape> {
        let lengths: Vec<usize> = match self.length {
            Length::Whole => return Ok(whole),
            Length::Known(reaches) => {
                let known = |(number, output, _): History| reaches[number].get(output.len() - 1);
                batch.filter_map(known).copied().collect()
            }
            Length::Predicted(predictor, embedding) => {
                let mut tokens = Vec::new();
                let mut states = Vec::new();
                for (_, output, state) in batch {
                    tokens.push(output[output.len() - 1]);
                    states.push(state.ok_or_else(|| Error::environment("a replay has no states"))?);
                }
                let states = Buffer::join_rows(&states)?;
                predictor.lengths(&Predictor::inputs(embedding, &tokens, &states)?)?
            }
        };
        Ok(chain(
            lengths.into_iter().max().unwrap_or(0).min(whole.steps),
        ))
    }

    /// `confidences` has the probability of each request's chain so far.
    pub(super) fn gives_up(&self, mut confidences: impl Iterator<Item = f32>) -> bool {
        self.threshold
            .is_some_and(|least| confidences.all(|confidence| confidence < least))
    }
}

pub fn chain(steps: usize) -> TreeShape {
    TreeShape {
        steps,
        topk: 1,
        draft_tokens: steps + 1,
    }
}

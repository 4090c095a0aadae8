//! The target's side of a round: the model itself, or a replay of what it wrote.

use candle_core::Tensor;

use super::cache::{KvCache, Segment};
use super::decoder::Decoder;
use super::kernels::tree::Trees;
use super::pick_rows;
use super::plain::Transcript;
use crate::error::Result;

pub trait Verifier {
    /// The token after the prompt, and the features at each of the prompt's positions.
    fn prefill(&mut self, prompt: &[u32]) -> Result<(u32, Tensor)>;
    /// The target's top token at each node of one tree.
    fn choose(&mut self, tree: &Trees) -> Result<Vec<u32>>;
    /// Keeps `path` of that tree as history, and returns the features along it.
    fn accept(&mut self, tree: &Trees, path: &[usize]) -> Result<Tensor>;
}

pub struct Live<'a> {
    target: &'a Decoder,
    cache: KvCache,
    /// At the nodes of the last tree.
    features: Option<Tensor>,
}

impl<'a> Live<'a> {
    pub fn new(target: &'a Decoder) -> Self {
        Self {
            target,
            cache: target.new_cache(),
            features: None,
        }
    }
}

impl Verifier for Live<'_> {
    fn prefill(&mut self, prompt: &[u32]) -> Result<(u32, Tensor)> {
        let (choice, features) = self.target.prefill(prompt, &mut self.cache)?;
        Ok((choice.token, features))
    }

    fn choose(&mut self, tree: &Trees) -> Result<Vec<u32>> {
        let nodes = Segment {
            cache: &mut self.cache,
            positions: tree.positions.clone(),
            mask: Some(&tree.mask),
        };
        let pass = self.target.forward(&tree.tokens, &mut [nodes])?;
        self.features = Some(pass.features);
        let choices = self.target.choose(&pass.states)?;
        Ok(choices.iter().map(|choice| choice.token).collect())
    }

    fn accept(&mut self, tree: &Trees, path: &[usize]) -> Result<Tensor> {
        self.cache.keep(tree.positions[0], path);
        let features = self.features.take().expect("`choose` comes first");
        pick_rows(&features, path)
    }
}

/// Greedy verification only ever asks about nodes on the target's own text, so a transcript can
/// stand in for the target, and a control costs no pass of it.
impl Verifier for &Transcript {
    fn prefill(&mut self, prompt: &[u32]) -> Result<(u32, Tensor)> {
        let features = self.features.narrow(0, 0, prompt.len())?;
        Ok((self.tokens[prompt.len()], features))
    }

    fn choose(&mut self, tree: &Trees) -> Result<Vec<u32>> {
        // A transcript ends early only at a stop token, and what follows that is never emitted.
        let after = |position: &usize| self.tokens.get(position + 1).copied().unwrap_or(0);
        Ok(tree.positions.iter().map(after).collect())
    }

    fn accept(&mut self, tree: &Trees, path: &[usize]) -> Result<Tensor> {
        Ok(self.features.narrow(0, tree.positions[0], path.len())?)
    }
}

//! The speculative decode loop.

use std::collections::BTreeSet;
use std::time::Instant;

use super::draft::Draft;
use super::kernels::tree::{self, Trees};
use super::kernels::verify;
use super::propose::Proposer;
use super::verifier::Verifier;
use crate::error::Result;
use crate::pair::TreeShape;

/// When generation ends.
#[derive(Clone, Debug)]
pub struct Stop {
    pub max_new_tokens: usize,
    pub ids: BTreeSet<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Generation {
    /// With the stop token, if there was one.
    pub output_ids: Vec<u32>,
    /// Drafted tokens accepted at each verify step. The last step may go past `max_new_tokens`.
    pub accepted: Vec<usize>,
    pub first_tree: Option<Trees>,
    /// From the first token on: the target's prefill is left out.
    pub decode_seconds: f64,
}

impl Stop {
    pub fn is_reached(&self, output: &[u32]) -> bool {
        output.len() >= self.max_new_tokens || output.last().is_some_and(|id| self.ids.contains(id))
    }
}

pub fn speculate(
    mut target: impl Verifier,
    draft: &Draft,
    shape: TreeShape,
    prompt: &[u32],
    stop: &Stop,
) -> Result<Generation> {
    let mut proposer = Proposer::new(draft, shape);
    let mut generation = Generation::default();

    let (first_token, mut features) = target.prefill(prompt)?;
    let started = Instant::now();
    let mut output = vec![first_token];
    // A head pairs the target's state at each position with the token after it.
    let skipped = usize::from(draft.reads_features());
    let mut news = [&prompt[skipped..], &output].concat();

    while !stop.is_reached(&output) {
        let seed = proposer.extend(&news, &features)?;
        let (root, cached) = (output[output.len() - 1], prompt.len() + output.len() - 1);
        let tree = tree::build(&[proposer.propose(seed, root, cached)?], shape);

        let verified = verify::greedy(&tree, &target.choose(&tree)?, shape.steps);
        let path = verified.path(0);
        news = (path.iter().map(|node| verified.predicts[*node] as u32)).collect();
        if let Some(end) = news.iter().position(|id| stop.ids.contains(id)) {
            news.truncate(end + 1);
        }
        output.extend(&news);
        generation.accepted.push(news.len() - 1);

        if !stop.is_reached(&output) {
            features = target.accept(&tree, &path)?;
        }
        generation.first_tree.get_or_insert(tree);
    }

    output.truncate(stop.max_new_tokens);
    generation.output_ids = output;
    generation.decode_seconds = started.elapsed().as_secs_f64();
    Ok(generation)
}

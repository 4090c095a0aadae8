//! Verification: the path through each tree that the target itself would have written.

use super::sample::{Sampler, passing, point};
use super::top_k;
use super::tree::{NONE, Trees};

#[derive(Clone, Debug, PartialEq)]
pub struct Verified {
    /// At each node of a path, the token emitted after it; `NONE` at the others.
    pub predicts: Vec<i32>,
    /// For each request, `steps + 1` places in the batch: the path from the root, then `NONE`.
    pub accept_index: Vec<i32>,
    /// For each request, the drafted tokens accepted. The root is not one.
    pub accept_token_num: Vec<usize>,
}

/// Uniform numbers from 0 to 1.
#[derive(Clone, Debug, Default)]
pub struct Coins {
    /// One for each node, which all its children share.
    pub accept: Vec<f32>,
    /// One for each request, for the token that ends its path.
    pub bonus: Vec<f32>,
}

/// `logits` has a row for each node.
pub fn greedy(trees: &Trees, logits: &[f32], steps: usize) -> Verified {
    walk(trees, steps, |place, _| {
        top_k::best(row(trees, logits, place), 1)[0] as u32
    })
}

/// Each child is taken with the target's own probability of its token, and otherwise a token is
/// drawn from the rest. What is emitted thus has the target's distribution, whatever was drafted.
pub fn sampled(
    trees: &Trees,
    logits: &[f32],
    steps: usize,
    sampler: Sampler,
    coins: &Coins,
) -> Verified {
    walk(trees, steps, |place, children| {
        let mut weights = sampler.weights(row(trees, logits, place));
        let total: u64 = weights.iter().sum();
        let accepting = point(coins.accept[place], total);
        let mut passed = 0;
        for child in children {
            passed += weights.get_mut(*child as usize).map_or(0, std::mem::take);
            if passed > accepting {
                return *child;
            }
        }
        let bonus = point(coins.bonus[place / trees.draft_tokens], total - passed);
        passing(&weights, bonus).unwrap_or(0) as u32
    })
}

fn row<'a>(trees: &Trees, logits: &'a [f32], place: usize) -> &'a [f32] {
    let vocab = logits.len() / trees.tokens.len();
    &logits[place * vocab..][..vocab]
}

/// `emit` gives the token after the node at a place in the batch, knowing its children's tokens.
pub fn walk(trees: &Trees, steps: usize, emit: impl Fn(usize, &[u32]) -> u32) -> Verified {
    let mut verified = Verified {
        predicts: vec![NONE; trees.tokens.len()],
        accept_index: Vec::new(),
        accept_token_num: Vec::new(),
    };
    for first in (0..trees.tokens.len()).step_by(trees.draft_tokens) {
        let linked = |link: i32| usize::try_from(link).ok().map(|node| first + node);
        let start = verified.accept_index.len();
        let mut next = Some(first);
        while let Some(node) = next {
            let may_go_on = verified.accept_index.len() - start < steps;
            let eldest = linked(trees.next_token[node]).filter(|_| may_go_on);
            let children: Vec<usize> =
                std::iter::successors(eldest, |child| linked(trees.next_sibling[*child])).collect();
            let tokens: Vec<u32> = children.iter().map(|child| trees.tokens[*child]).collect();

            let place = trees.retrieve_index[node];
            let token = emit(place, &tokens);
            verified.predicts[place] = token as i32;
            verified.accept_index.push(place as i32);
            next = children
                .into_iter()
                .find(|child| trees.tokens[*child] == token);
        }
        let accepted = verified.accept_index.len() - start - 1;
        verified.accept_token_num.push(accepted);
        verified.accept_index.resize(start + steps + 1, NONE);
    }
    verified
}

impl Verified {
    /// The accepted nodes of one request, the root first, as places in the batch.
    pub fn path(&self, request: usize) -> Vec<usize> {
        let stride = self.accept_index.len() / self.accept_token_num.len();
        let path = &self.accept_index[request * stride..][..=self.accept_token_num[request]];
        path.iter().map(|index| *index as usize).collect()
    }

    /// The accepted tokens of one request, and then the target's own.
    pub fn emitted(&self, request: usize) -> Vec<u32> {
        let path = self.path(request).into_iter();
        path.map(|place| self.predicts[place] as u32).collect()
    }
}

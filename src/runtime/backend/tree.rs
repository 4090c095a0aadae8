//! Selects a draft tree from scored candidates (EAGLE-2) and builds what verification needs.

use super::top_k;
use crate::pair::TreeShape;

/// No such node.
pub const NONE: i32 = -1;

/// What the draft proposed for one request.
#[derive(Clone, Debug, Default)]
pub struct Candidates {
    /// The last emitted token, which the target has not yet processed.
    pub root: u32,
    /// Rows in the target's cache.
    pub cached: usize,
    /// `topk` children of the root, and then for each step `topk` children of each frontier node.
    pub tokens: Vec<u32>,
    /// The product of the probabilities on the way to each.
    pub scores: Vec<f32>,
    /// For each group of `topk` candidates, the candidate that is its parent; `NONE` for the root.
    pub parents: Vec<i32>,
}

/// A batch of trees of `draft_tokens` nodes each, flat. Node 0 of each is its root.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trees {
    pub draft_tokens: usize,
    pub tokens: Vec<u32>,
    pub positions: Vec<usize>,
    /// Each node's place in the batch.
    pub retrieve_index: Vec<usize>,
    /// The parent, the first child and the next sibling, as numbers within the request's tree.
    pub parent: Vec<i32>,
    pub next_token: Vec<i32>,
    pub next_sibling: Vec<i32>,
}

impl Trees {
    /// Trees with nothing drafted. Verifying them is plain decoding.
    pub fn roots(requests: usize) -> Self {
        Self {
            draft_tokens: 1,
            tokens: vec![0; requests],
            retrieve_index: (0..requests).collect(),
            next_token: vec![NONE; requests],
            next_sibling: vec![NONE; requests],
            ..Self::default()
        }
    }
}

/// The best `count` candidates, in ascending order. Ties go to the lower index, so a candidate's
/// parent is always among them.
pub fn select(scores: &[f32], count: usize) -> Vec<usize> {
    let mut selected = top_k::best(scores, count);
    selected.sort_unstable();
    selected
}

pub fn build(requests: &[Candidates], shape: TreeShape) -> Trees {
    let draft_tokens = shape.draft_tokens;
    let mut trees = Trees {
        draft_tokens,
        ..Trees::default()
    };
    for request in requests {
        let selected = select(&request.scores, draft_tokens - 1);
        let mut parent = vec![NONE; draft_tokens];
        let mut depth = vec![0; draft_tokens];
        for (node, candidate) in (1..).zip(&selected) {
            let above = match usize::try_from(request.parents[candidate / shape.topk]) {
                Ok(above) => {
                    1 + selected
                        .binary_search(&above)
                        .expect("a parent outranks its child")
                }
                Err(_) => 0,
            };
            parent[node] = above as i32;
            depth[node] = depth[above] + 1;
        }

        // Backwards, so that each node becomes its parent's first child so far.
        let mut next_token = vec![NONE; draft_tokens];
        let mut next_sibling = vec![NONE; draft_tokens];
        for node in (1..draft_tokens).rev() {
            let first_child = &mut next_token[parent[node] as usize];
            next_sibling[node] = std::mem::replace(first_child, node as i32);
        }

        let first = trees.tokens.len();
        trees.retrieve_index.extend(first..first + draft_tokens);
        trees.tokens.push(request.root);
        trees
            .tokens
            .extend(selected.iter().map(|candidate| request.tokens[*candidate]));
        trees
            .positions
            .extend(depth.iter().map(|depth| request.cached + depth));
        trees.parent.extend(parent);
        trees.next_token.extend(next_token);
        trees.next_sibling.extend(next_sibling);
    }
    trees
}

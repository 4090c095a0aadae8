//! Greedy verification: the path through each tree that the target itself would have written.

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

/// `choices` holds the target's top token at each node.
pub fn greedy(trees: &Trees, choices: &[u32], steps: usize) -> Verified {
    let mut verified = Verified {
        predicts: vec![NONE; trees.tokens.len()],
        accept_index: Vec::new(),
        accept_token_num: Vec::new(),
    };
    for first in (0..trees.tokens.len()).step_by(trees.width) {
        let node = |link: i32| usize::try_from(link).ok().map(|node| first + node);
        let chosen_child = |parent: &usize| {
            let sibling = |child: &usize| node(trees.next_sibling[*child]);
            let mut children = std::iter::successors(node(trees.next_token[*parent]), sibling);
            children.find(|child| trees.tokens[*child] == choices[trees.retrieve_index[*parent]])
        };
        let path = std::iter::successors(Some(first), chosen_child).take(steps + 1);

        let start = verified.accept_index.len();
        for index in path.map(|node| trees.retrieve_index[node]) {
            verified.predicts[index] = choices[index] as i32;
            verified.accept_index.push(index as i32);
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
}

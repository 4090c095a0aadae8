//! One request's search for draft tokens: each level keeps the `topk` best nodes to expand.

use crate::runtime::backend::top_k;
use crate::runtime::backend::tree::{Candidates, NONE};
use crate::runtime::draft::Guess;

pub struct Beam {
    pub candidates: Candidates,
    pub frontier: Vec<Node>,
}

/// A candidate that the next step expands.
pub struct Node {
    candidate: i32,
    pub score: f32,
    /// Its parent's place in the frontier before.
    pub parent: usize,
}

impl Beam {
    pub fn new(root: u32, position: usize) -> Self {
        Self {
            candidates: Candidates {
                root,
                cached: position,
                ..Candidates::default()
            },
            frontier: vec![Node {
                candidate: NONE,
                score: 1.0,
                parent: 0,
            }],
        }
    }

    /// Adds each frontier node's guesses as candidates, and the best of them become the frontier.
    pub fn grow(&mut self, guesses: &[Vec<Guess>], topk: usize) {
        let candidates = &mut self.candidates;
        let first = candidates.tokens.len();
        for (node, guesses) in self.frontier.iter().zip(guesses) {
            candidates.parents.push(node.candidate);
            for guess in guesses {
                candidates.tokens.push(guess.token);
                candidates.scores.push(node.score * guess.probability);
            }
        }
        let node = |child: usize| Node {
            candidate: (first + child) as i32,
            score: candidates.scores[first + child],
            parent: child / topk,
        };
        self.frontier = top_k::best(&candidates.scores[first..], topk)
            .into_iter()
            .map(node)
            .collect();
    }

    pub fn tokens(&self) -> impl Iterator<Item = u32> {
        self.frontier
            .iter()
            .map(|node| self.candidates.tokens[node.candidate as usize])
    }

    /// Of a frontier at this depth, among the draft's pending rows: one for each earlier frontier node.
    pub fn parents(&self, depth: usize) -> Vec<i32> {
        let parent = |node: &Node| match depth {
            1 => NONE,
            _ => ((depth - 2) * self.frontier.len() + node.parent) as i32,
        };
        self.frontier.iter().map(parent).collect()
    }
}

//! The size of the draft tree, in SGLang's terms.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The size of a draft tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TreeShape {
    /// Draft passes in a round, and so the greatest depth.
    pub steps: usize,
    /// Children tried for each node, and nodes expanded at each depth.
    pub topk: usize,
    /// Nodes that the target verifies, the root included.
    pub draft_tokens: usize,
}

impl TreeShape {
    /// How many tokens the draft scores in a round.
    pub fn candidates(self) -> usize {
        let per_step = self.topk.saturating_mul(self.topk);
        let later = self.steps.saturating_sub(1).saturating_mul(per_step);
        later.saturating_add(self.topk)
    }

    /// The tree that really runs: a chain's length follows from its steps.
    pub fn effective(self) -> Self {
        match self.topk {
            1 => Self {
                draft_tokens: self.steps.saturating_add(1),
                ..self
            },
            _ => self,
        }
    }

    /// The chain of as many steps.
    pub fn as_a_chain(self) -> Self {
        Self { topk: 1, ..self }.effective()
    }

    /// The deepest level that a node can be on.
    pub fn depth(self) -> usize {
        let drafted = self.draft_tokens.saturating_sub(1);
        match (self.steps, self.topk) {
            // A block draft gives a whole chain in one step.
            (1, 1) => drafted,
            _ => drafted.min(self.steps),
        }
    }
}

impl fmt::Display for TreeShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.steps, self.topk, self.draft_tokens)
    }
}

//! The drafts that fill a whole block in one pass: DFlash, and those that add to its layers.

use super::head::TapHead;
use crate::finding::Label;
use crate::pair::{Method, TreeShape, TreeTable};

#[derive(Clone, Debug)]
pub struct Dflash {
    pub head: TapHead,
    pub variant: Variant,
    /// Tokens in a block, the root included.
    pub block_size: usize,
    pub mask_token: String,
    pub mask_token_id: Option<(usize, Option<Label>)>,
}

/// What a draft adds to DFlash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Plain,
    /// Convolutions in each layer, and a selector among each position's candidates.
    Dflash2,
    /// A Markov head, which corrects each position's logits by the token before it.
    Dspark,
    /// A recurrent head, which corrects them by all the tokens before it.
    Domino,
}

impl Dflash {
    pub fn method(&self) -> Method {
        match self.variant {
            Variant::Dspark => Method::Dspark,
            Variant::Plain | Variant::Dflash2 | Variant::Domino => Method::Dflash,
        }
    }

    /// One step of one block. A chain of n steps is taken to mean a block of n + 1 tokens.
    pub fn tree(&self, declared: TreeTable) -> TreeShape {
        let of_steps = declared
            .steps
            .filter(|steps| *steps > 1)
            .map(|steps| steps.saturating_add(1));
        TreeShape {
            steps: 1,
            topk: 1,
            draft_tokens: declared
                .draft_tokens
                .or(of_steps)
                .unwrap_or(self.block_size),
        }
    }
}

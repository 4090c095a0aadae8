//! What is particular to a block draft.

use super::keys::{BlockKeys, Place};
use crate::checkpoint::head::TapHead;
use crate::finding::Label;
use crate::pair::{Method, TreeShape, TreeTable};

#[derive(Clone, Debug)]
pub struct Dflash {
    pub head: TapHead,
    pub variant: Variant,
    /// Whether it is the DSpark draft that a DeepSeek V4 holds, whose layers are of that family.
    pub is_in_its_target: bool,
    /// Positions in a block, the anchor's included. The anchor is the root of the tree.
    pub block_size: usize,
    pub anchor: Anchor,
    pub mask_token: String,
    pub mask_token_id: Option<(usize, Option<Label>)>,
    pub keys: BlockKeys,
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
    /// A refiner, which corrects the whole block's logits in a few passes.
    Xpress,
}

/// What the draft was trained to do at the first position of its block.
#[derive(Clone, Copy, Debug)]
pub struct Anchor {
    /// Whether every position predicts the next token. If not, each masked one predicts its own.
    pub predicts: bool,
    /// Whether the config leaves that open, and it is only inferred.
    pub is_guessed: bool,
}

impl Variant {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "DFlash",
            Self::Dflash2 => "DFlash2",
            Self::Dspark => "DSpark",
            Self::Domino => "Domino",
            Self::Xpress => "XPress",
        }
    }

    /// The class that engines serve it under.
    pub fn class(self) -> &'static str {
        match self {
            Self::Plain | Self::Domino => "DFlashDraftModel",
            Self::Dflash2 => "DFlash2DraftModel",
            Self::Dspark => "Qwen3DSparkModel",
            Self::Xpress => "Qwen3XPressModel",
        }
    }
}

impl Dflash {
    /// The names of what `Anchor` holds. The second says the opposite.
    pub const ANCHOR_KEYS: &str = "sample_from_anchor dspark_bonus_anchor shift_label";
    /// Inside a target, what the names of its tensors begin with, and the module that is its `fc`.
    pub const STAGES: &str = "mtp.";
    pub const STAGES_FC: &str = "mtp.0.main_proj";
    pub const MASK_TOKEN_KEYS: &str = "mask_token_id dspark_noise_token_id";
    pub const MARKOV_RANK: &str = "markov_rank dspark_markov_rank";
    pub const SINKS: &str = "attention_sink_bias add_swa_attention_sink_bias";

    pub fn method(&self) -> Method {
        match self.variant {
            Variant::Dspark => Method::Dspark,
            Variant::Plain | Variant::Dflash2 | Variant::Domino | Variant::Xpress => Method::Dflash,
        }
    }

    /// The most draft tokens that it was trained for, the root included. Domino drops what its
    /// last position predicts.
    pub fn longest(&self) -> usize {
        self.block_size + usize::from(self.anchor.predicts && self.variant != Variant::Domino)
    }

    /// Whether engines load a `mask_embedding.pt` that lies beside it.
    pub fn is_given_its_mask_embedding(&self) -> bool {
        self.variant != Variant::Dspark
    }

    pub fn has_zero_centred_norms(&self) -> bool {
        self.keys.flag_at(Place::Top, "use_gemma_norm") == Some(true)
    }

    /// Whether RoPE turns neighbouring values of a head, and not its two halves.
    pub fn has_interleaved_rope(&self) -> bool {
        let stated = self.keys.first("is_neox_style rope_is_neox_style");
        !self.is_in_its_target && stated.is_some_and(|key| *key.value == false)
    }

    /// The positions that XPress's refiner mixes.
    pub fn refined_block(&self) -> usize {
        let stated = |key| self.keys.first(key)?.index();
        if self.keys.is_speculators() {
            self.block_size
        } else {
            stated("xpress_block_size").unwrap_or(stated("num_speculative_steps").unwrap_or(15) + 1)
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
            draft_tokens: declared.draft_tokens.or(of_steps).unwrap_or(self.longest()),
        }
    }
}

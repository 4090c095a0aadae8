//! What engines do with a block draft in different ways.

use super::attention::Mask;
use super::draft::Dflash;

#[derive(Clone, Debug)]
pub struct BlockWiring {
    /// Whether a token is taken from the anchor's position.
    pub anchor_predicts: bool,
    /// For each layer. With none, the layers have their family's windows and none is causal.
    pub masks: Vec<Mask>,
    pub ignores_partial_rope: bool,
    /// Whether the target's embedding comes with the scale that the target gives it.
    pub scales_embedding: bool,
    /// Whether the scale that the draft's own config gives it is left out.
    pub ignores_embedding_scale: bool,
    /// Whether it keeps these of its own, though the engine lends most drafts the target's.
    pub keeps_embedding: bool,
    pub keeps_head: bool,
    /// How many of a position's likeliest tokens a Markov head chooses among, if not all.
    pub markov_candidates: Option<usize>,
}

impl Dflash {
    /// As its config says that it was trained.
    pub fn wiring(&self) -> BlockWiring {
        BlockWiring {
            anchor_predicts: self.anchor.predicts,
            masks: if self.is_in_its_target {
                Vec::new()
            } else {
                self.keys.masks(self.head.layers)
            },
            ignores_partial_rope: false,
            scales_embedding: false,
            ignores_embedding_scale: false,
            keeps_embedding: false,
            keeps_head: false,
            markov_candidates: None,
        }
    }
}

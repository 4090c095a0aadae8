//! The keys that each producer uses for a block draft.

use super::files::Dialect;
use crate::checkpoint::{DefaultTaps, Dflash, Section, Variant};
use crate::finding::Finding;

/// Read here or by an engine's rules, or harmless.
pub(super) const KEYS: &str = "block_size causal draft_vocab_size mask_token max_anchors \
    swa_window_size target_hidden_size use_aux_hidden_state use_swa";

/// A module that only one variant has.
const MARKS: [(&str, Variant); 3] = [
    ("markov_head.", Variant::Dspark),
    ("candidate_selector.", Variant::Dflash2),
    ("prefix_gru.", Variant::Domino),
];

impl Dialect<'_> {
    pub(super) fn dflash(
        &self,
        hidden: usize,
        layers: usize,
        vocab: usize,
    ) -> Result<Dflash, Finding> {
        let nested = self.files.config.section("dflash_config");
        let holder = |key: &str| {
            nested
                .iter()
                .chain([self.files.config])
                .find(|s| s.get(key).is_some())
        };
        let mut head = self.tap_head(hidden, vocab, DefaultTaps::Spread(layers))?;
        head.layers = layers;
        let block_size = holder("block_size").map(|section| section.count("block_size"));
        let mask_id = |section: &Section| {
            let label = section.label("mask_token_id", "named here");
            Some((section.index("mask_token_id")?, label))
        };
        let mask_token = holder("mask_token").and_then(|section| section.text("mask_token"));
        Ok(Dflash {
            head,
            variant: self.variant(),
            block_size: block_size.transpose()?.flatten().unwrap_or(16),
            mask_token: mask_token.unwrap_or("<|MASK|>").to_owned(),
            mask_token_id: holder("mask_token_id").and_then(mask_id),
        })
    }

    fn variant(&self) -> Variant {
        let is_stored = |module: &str| {
            let prefix = self.names.top(module);
            (self.files.tensors).is_some_and(|all| all.with_prefix(&prefix).next().is_some())
        };
        let mark = MARKS.into_iter().find(|(module, _)| is_stored(module));
        mark.map_or(Variant::Plain, |(_, variant)| variant)
    }
}

//! The keys that each producer uses for a block draft.

use serde_json::Value;

use super::files::Dialect;
use crate::checkpoint::block::{Anchor, BlockKeys, Dflash, Stated, Variant};
use crate::checkpoint::{DefaultTaps, Familiarity, Section, TapList};
use crate::finding::Finding;

/// Those that are read, and from `confidence_head_alpha` on those that only training uses.
pub(super) const KEYS: &str = "block_size mask_token draft_vocab_size target_hidden_size \
    use_aux_hidden_state sample_from_anchor dspark_bonus_anchor shift_label causal use_swa \
    swa_window_size sliding_window_non_causal attention_value_scale attention_sink_bias \
    add_swa_attention_sink_bias is_neox_style rope_dim use_gemma_norm has_own_lm_head \
    has_embed_tokens attention_mode input_embedding_scale output_multiplier conv_kernel_size \
    conv_group_size selector_rank selector_top_k markov_rank markov_head_type \
    enable_confidence_head confidence_head_with_markov dspark_block_size dspark_markov_rank \
    dspark_draft_topk projector_type conditional_head pure_draft_prefix_len gru_hidden_dim emb_dim \
    xpress_rank xpress_mlp_hidden xpress_mlp_ratio xpress_block_size xpress_num_passes xpress_topc \
    xpress_compile_head num_jacobi_passes num_speculative_steps \
    confidence_head_alpha num_anchors max_anchors prefix_weight_base target_num_hidden_layers \
    target_text_model_type backbone_rotary_base";

/// The keys that choose among a few words, and the words that we know.
const CHOICES: [(&str, &[&str]); 5] = [
    ("projector_type", &["dflash", "dspark", "domino"]),
    ("markov_head_type", &["vanilla", "gated", "rnn"]),
    ("attention_mode", &["gqa", "mha", "mla"]),
    ("conditional_head", &["gru"]),
    ("layer_types", &["full_attention", "sliding_attention"]),
];

const CLASSES: [&str; 11] = [
    "DFlashDraftModel",
    "DFlashSpeculator",
    "DFlash2DraftModel",
    "DSparkDraftModel",
    "DSparkSpeculator",
    "Qwen3DSparkModel",
    "DominoDraftModel",
    "DFlash2DominoDraftModel",
    "Qwen3XPressModel",
    "XPressSpeculator",
    "Qwen3ForCausalLM",
];

/// What shows a variant: a module, or a key that sizes one.
#[rustfmt::skip]
const MARKS: [(Variant, &str, &str); 4] = [
    (Variant::Dspark, "markov_head.", Dflash::MARKOV_RANK),
    (Variant::Xpress, "xpress_head.", "xpress_rank"),
    (Variant::Domino, "prefix_gru.", "gru_hidden_dim"),
    (Variant::Dflash2, "candidate_selector.", "selector_rank conv_kernel_size"),
];

impl Dialect<'_> {
    pub(super) fn dflash(
        &self,
        hidden: usize,
        layers: usize,
        vocab: usize,
    ) -> Result<Dflash, Finding> {
        let keys = BlockKeys::new(self.files.config, &self.sizes);
        let variant = self.variant(&keys)?;
        let mut head = self.tap_head(hidden, vocab, DefaultTaps::Spread(layers))?;
        head.layers = layers;
        let is_in_its_target = self.holds_stages();
        head.tap_lists
            .extend(self.stages_taps(&keys)?.filter(|_| is_in_its_target));
        let stated = keys.first("block_size dspark_block_size");
        let stated = stated.map(|key| key.section.count(key.key)).transpose()?;
        let block_size = stated.flatten().unwrap_or(match variant {
            _ if keys.is_speculators() => 8,
            Variant::Dspark => 7,
            _ => 16,
        });
        let mask_id = keys.first(Dflash::MASK_TOKEN_KEYS);
        Ok(Dflash {
            head,
            variant,
            is_in_its_target,
            block_size,
            anchor: self.anchor(&keys, variant, block_size)?,
            mask_token: keys.text("mask_token").unwrap_or("<|MASK|>").to_owned(),
            mask_token_id: mask_id.and_then(|key| Some((key.index()?, key.label()))),
            keys,
        })
    }

    fn holds_stages(&self) -> bool {
        let tensors = self.files.tensors;
        tensors.is_some_and(|all| {
            all.by_name
                .keys()
                .all(|name| name.starts_with(Dflash::STAGES))
        })
    }

    /// DeepSeek V4's ids name the outputs of layers, and V4.1's their inputs.
    fn stages_taps(&self, keys: &BlockKeys) -> Result<Option<TapList>, Finding> {
        let Some(stated) = keys.first("dspark_target_layer_ids") else {
            return Ok(None);
        };
        let written = stated.section.whole_numbers(stated.key)?;
        Ok(written
            .filter(|ids| !ids.is_empty())
            .map(|written| TapList {
                key: stated.key,
                written,
                names_outputs: keys.text("model_type") != Some("deepseek_v41"),
                label: stated.label(),
            }))
    }

    fn variant(&self, keys: &BlockKeys) -> Result<Variant, Finding> {
        for (variant, module, size) in MARKS {
            let prefix = self.names.top(module);
            let mut tensors = self.files.tensors.iter();
            let is_stored = tensors.any(|all| all.with_prefix(&prefix).next().is_some());
            if is_stored || keys.size(size)?.is_some() {
                return Ok(variant);
            }
        }
        // DeepSpec's DFlash is its DSpark with no Markov head, and only that method serves it.
        let has_its_class = self
            .files
            .architecture
            .is_some_and(|name| name.contains("DSpark"));
        Ok(if has_its_class || self.holds_stages() {
            Variant::Dspark
        } else {
            Variant::Plain
        })
    }

    fn anchor(&self, keys: &BlockKeys, variant: Variant, block: usize) -> Result<Anchor, Finding> {
        let is_opposite = |key: Stated| key.key == "dspark_bonus_anchor";
        let is_opposite = keys.first(Dflash::ANCHOR_KEYS).is_some_and(is_opposite);
        let stated = keys.flag(Dflash::ANCHOR_KEYS)?.map(|on| on != is_opposite);
        // speculators' DSpark changed its default when it got the key.
        let proposal = self.files.config.get("speculators_config");
        let tokens = proposal.and_then(|all| all.pointer("/proposal_methods/0/speculative_tokens"));
        let is_dspark = variant == Variant::Dspark;
        let usual = is_dspark && (proposal.is_none() || tokens.is_some_and(|n| *n == block));
        Ok(Anchor {
            predicts: stated.unwrap_or(usual),
            is_guessed: stated.is_none() && is_dspark && proposal.is_some(),
        })
    }

    pub(super) fn block_familiarity(&self) -> Familiarity {
        let format = self.files.config.text("speculators_model_type");
        let is_ours = self
            .files
            .architecture
            .is_none_or(|name| CLASSES.contains(&name));
        match format {
            _ if self.holds_stages() => Familiarity::Known,
            None | Some("dflash" | "dflash2" | "dspark" | "xpress") if is_ours => {
                Familiarity::Known
            }
            None | Some("dflash" | "dflash2" | "dspark" | "xpress") => Familiarity::OtherClass,
            Some(_) => Familiarity::Unknown,
        }
    }
}

/// The keys that we know, with a value that we do not.
pub(super) fn unknown_values(keys: &BlockKeys) -> Vec<(Section, String)> {
    let is_among = |value: &Value, words: &[&str]| words.iter().any(|word| value == word);
    let strange = CHOICES.iter().flat_map(|(name, words)| {
        keys.all(name)
            .filter(move |key| match key.value.as_array() {
                Some(list) => !list.iter().all(|value| is_among(value, words)),
                None => !is_among(key.value, words),
            })
    });
    let untapped = keys
        .all("use_aux_hidden_state")
        .filter(|key| *key.value != true);
    let named = |key: Stated| (key.section.clone(), key.key.to_owned());
    strange.chain(untapped).map(named).collect()
}

//! The keys of a draft's config that may change its forward pass, and that we do not know.

use serde_json::Value;

use super::files::Dialect;
use super::{assistant, block, heads};
use crate::checkpoint::family::parts::{OF_ROPE, is_usual};
use crate::checkpoint::{Kind, Section};

/// One is enough for the verdict, and each finding reads the config again for its label.
const MOST_NAMED: usize = 16;

/// A layer's keys that only some families have. Each is read, or sets the shape of a tensor.
const OF_LAYERS: &str = "bias decoder_sparse_step first_k_dense_replace intermediate_size_mlp \
    is_causal kv_lora_rank layer_types long_factor short_factor \
    max_window_layers mlp_only_layers moe_intermediate_size \
    moe_layer_freq n_group n_routed_experts n_shared_experts norm_topk_prob num_experts \
    num_experts_per_tok num_local_experts original_max_position_embeddings partial_rotary_factor \
    q_lora_rank qk_head_dim qk_nope_head_dim qk_rope_head_dim rope_is_neox_style \
    routed_scaling_factor scoring_func shared_expert_intermediate_size sliding_window topk_group \
    topk_method use_sliding_window v_head_dim max_seq_len max_sequence_length model_max_length \
    seq_length";

/// These change a token's score and not its rank, so the same token is drafted.
const OF_LOGITS: &str = "final_logit_softcapping logit_scale";

/// What trainers write of their own, or copy from the target's config and never read.
const OF_TRAINERS: &str = "alpha attention_head_dim audio_config cla_share_factor class_num \
    dense_list eagle_decoder_type ep_size has_lm_head has_no_defaults_at_init max_grad_norm modal_type \
    num_target_layers org_vocab_size pool_type quantization reuse_target_lm_head seq_aux \
    sliding_window_pattern speculators_config speculators_model_type target_model_type \
    use_rotary_pos_emb vision_config";

/// What engines read of a model's MTP layers, or what only counts them.
const OF_MTP: &str = "index_share_for_mtp_iteration layer_types_with_mtp mtp_block_configs \
    mtp_config mtp_hybrid_override_pattern mtp_layer_idx mtp_layer_types mtp_layers_block_type \
    mtp_local_extent mtp_local_layer_ids mtp_num_experts mtp_num_experts_per_tok \
    mtp_num_hidden_layers mtp_num_layers mtp_swa_head_dim mtp_swa_num_attention_heads \
    mtp_swa_num_key_value_heads mtp_transformer_layers mtp_use_repeated_layer nextn_is_sparse \
    num_mtp_layers num_mtp_modules use_mtp";

/// Objects whose keys are judged one by one. Any other that is known is known whole.
const OPENED: &str = "dflash_config dspark_config eagle_config full_attention llm_config \
    rope_parameters rope_scaling sliding_attention text_config transformer_layer_config";

/// A key with one of these words speaks of training or of the files.
const WORDS_OF_RECORDS: &str = "author batch checkpoint ckpt comment commit created data dataset \
    date description distillation dropout epoch epochs exported freeze frozen grad gradient \
    learning licence license loss lr meta metadata name note notes optimizer path producer \
    provenance recipe repo revision seed timestamp tokenizer train trained trainer training ttt \
    url version wandb warmup";
/// Unless it also has one of these.
const WORDS_OF_LAYERS: &str = "attention attn causal hidden layernorm norm residual rope window";

/// These leave the forward pass as it is with this value.
const NEUTRAL: [(&str, &str); 4] = [
    ("parallel_draft_step", "1"),
    ("norm_type", r#""rms""#),
    ("position_embedding_type", r#""rope""#),
    ("hidden_activation", r#""silu""#),
];
/// And so does a factor of 1.
const WORDS_OF_FACTORS: &str = "multiplier scale";

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|known| known == name)
}

fn has_a_word_of(list: &str, key: &str) -> bool {
    key.split('_').any(|word| lists(list, word))
}

fn is_off(key: &str, value: &Value) -> bool {
    let is_neutral = |(known, neutral): &(&str, &str)| {
        *known == key && neutral.parse().is_ok_and(|own: Value| own == *value)
    };
    NEUTRAL.iter().any(is_neutral)
        || match value {
            Value::Null => true,
            Value::Bool(on) => !on,
            Value::Number(number) => {
                number.as_f64() == Some(has_a_word_of(WORDS_OF_FACTORS, key).into())
            }
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Object(keys) => keys.is_empty(),
        }
}

fn is_harmless(key: &str) -> bool {
    let is_a_record = has_a_word_of(WORDS_OF_RECORDS, key) && !has_a_word_of(WORDS_OF_LAYERS, key);
    let names_a_token = ["_id", "_token_ids", "_token_index"].map(|end| key.ends_with(end));
    is_usual(key)
        || is_a_record
        || key.ends_with("dropout")
        || (names_a_token.contains(&true) && !has_a_word_of("layer", key))
}

impl Dialect<'_> {
    pub(super) fn unknown_switches(&self, kind: &Kind) -> Vec<(Section, String)> {
        let is_of_the_kind = |section: &Section, key: &str| match kind {
            Kind::Eagle(_) => lists(heads::KEYS, key),
            Kind::Eagle3(_) => lists(heads::KEYS, key) || self.is_a_norm_switch(section, key),
            Kind::Dflash(_) => lists(block::KEYS, key),
            Kind::Assistant(_) => lists(assistant::KEYS, key),
            // The rest of its config is its target's, whose family is judged as a whole.
            Kind::Mtp(_) => lists(OF_MTP, key) || !has_a_word_of("mtp nextn", key),
            Kind::Language | Kind::Compiled(_) => true,
        };
        // AngelSlim names its target's family, and copies this key of Hunyuan's unread.
        let is_copied = |key: &str| {
            key == "use_qk_norm" && self.files.config.get("target_model_type").is_some()
        };
        let is_known = |section: &Section, key: &str| {
            let common = [OF_LAYERS, OF_ROPE, OF_LOGITS, OF_TRAINERS];
            is_of_the_kind(section, key)
                || common.iter().any(|list| lists(list, key))
                || heads::names_taps(key)
                || is_harmless(key)
                || is_copied(key)
                || (key == "rope_interleave" && section.get("kv_lora_rank").is_some())
        };
        let mut found = match kind {
            // Its config is its target's.
            Kind::Dflash(draft) if draft.is_in_its_target => return Vec::new(),
            Kind::Dflash(draft) => block::unknown_values(&draft.keys),
            _ => Vec::new(),
        };
        let mut sections = vec![self.files.config.clone()];
        while let Some(section) = sections.pop() {
            for key in section.keys() {
                let is_set = section.get(key).is_some_and(|value| !is_off(key, value));
                match section.section(key).filter(|_| lists(OPENED, key)) {
                    Some(inner) => sections.push(inner),
                    None if is_set && found.len() < MOST_NAMED && !is_known(&section, key) => {
                        found.push((section.clone(), key.to_owned()));
                    }
                    None => {}
                }
            }
        }
        found
    }
}

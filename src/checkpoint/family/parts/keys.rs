//! Config keys that may change a forward pass in a way that the runtime would miss.

use serde_json::Value;

use crate::checkpoint::json::Section;
use crate::finding::Finding;
use crate::support::text::some_of;

/// Each changes what a layer computes, in some family that borrows Llama's config.
const FOREIGN: [(&str, &str); 4] = [
    ("dual_chunk_attention_config", "dual chunk attention"),
    ("attn_logit_softcapping", "capped attention scores"),
    ("final_logit_softcapping", "capped logits"),
    ("logit_scale", "scaled logits"),
];

/// Read for every family.
const READ: &str = "attention_bias compression_config head_dim hidden_act hidden_size \
    intermediate_size max_position_embeddings mlp_bias model_type num_attention_heads \
    num_hidden_layers num_key_value_heads num_nextn_predict_layers qkv_bias quantization_config \
    rms_norm_eps rope_parameters rope_scaling rope_theta tie_word_embeddings vocab_size";

/// Training settings, and what transformers 4 wrote into every config that it saved whole.
const HARMLESS: &str = "add_cross_attention architectures attention_dropout auto_map bad_words_ids \
    base_config_key begin_suppress_tokens chunk_size_feed_forward diversity_penalty do_sample \
    dtype early_stopping encoder_no_repeat_ngram_size exponential_decay_length_penalty \
    finetuning_task gradient_checkpointing id2label initializer_range is_decoder \
    is_encoder_decoder label2id length_penalty max_length min_length model_name name_or_path \
    no_repeat_ngram_size num_beam_groups num_beams num_return_sequences output_attentions \
    output_hidden_states output_router_logits output_scores prefix pretraining_tp problem_type \
    pruned_heads remove_invalid_values repetition_penalty return_dict return_dict_in_generate \
    router_aux_loss_coef suppress_tokens task_specific_params temperature tf_legacy_loss \
    tie_encoder_decoder tokenizer_class top_k top_p torch_dtype torchscript typical_p \
    unsloth_fixed unsloth_fixed_mtp use_bfloat16 use_cache attn_implementation language_model_only";

pub const OF_ROPE: &str = "attention_factor beta_fast beta_slow factor high_freq_factor \
    low_freq_factor mrope_interleaved mrope_section mscale mscale_all_dim \
    original_max_position_embeddings partial_rotary_factor rope_theta rope_type truncate type";

pub fn foreign_activation(sizes: &Section) -> Option<String> {
    let name = sizes.text("hidden_act")?;
    (!["silu", "swish"].contains(&name)).then(|| format!("the activation `{name}`"))
}

/// What the runtime would miss in a config of any family, but for the keys in the family's `own` list.
pub fn foreign_keys(sizes: &Section, own: &str) -> Result<Vec<String>, Finding> {
    let is_off = |key: &str| sizes.get(key) == Some(&Value::Bool(false));
    let mut found = Vec::from_iter(foreign_activation(sizes).filter(|_| !lists(own, "hidden_act")));
    if sizes.flag("rope_interleaved")? == Some(true) || is_off("rope_is_neox_style") {
        found.push("interleaved RoPE".to_owned());
    }
    if is_off("is_causal") {
        found.push("attention that is not causal".to_owned());
    }
    let foreign = FOREIGN
        .iter()
        .filter(|(key, _)| sizes.get(key).is_some() && !lists(own, key));
    found.extend(foreign.map(|(_, what)| (*what).to_owned()));
    Ok(found)
}

/// The keys that are neither read nor known to be harmless. `own` has the family's list.
pub fn unknown_keys(sizes: &Section, own: &str) -> Option<String> {
    let mut unknown = not_in(sizes, own);
    for rope in ["rope_parameters", "rope_scaling"]
        .iter()
        .filter_map(|key| sizes.section(key))
    {
        // A family that has a RoPE for each type of layer lists those types.
        let types = rope.keys().filter(|key| lists(own, key));
        let by_type: Vec<_> = types.filter_map(|key| rope.section(key)).collect();
        let known = if by_type.is_empty() { OF_ROPE } else { own };
        unknown.extend(not_in(&rope, known));
        unknown.extend(by_type.iter().flat_map(|own| not_in(own, OF_ROPE)));
    }
    (!unknown.is_empty()).then(|| {
        format!(
            "config keys whose effect is not known ({})",
            some_of(&unknown)
        )
    })
}

/// Whether it is read for every family, or harmless in any config.
pub fn is_usual(key: &str) -> bool {
    let mut listed = READ.split(' ').chain(HARMLESS.split(' '));
    key.starts_with('_')
        || key.ends_with("_token_id")
        || key.ends_with("_version")
        || listed.any(|known| known == key)
}

fn lists(list: &str, key: &str) -> bool {
    list.split(' ').any(|known| known == key)
}

fn not_in(section: &Section, own: &str) -> Vec<String> {
    let is_known = |key: &str| is_usual(key) || lists(own, key);
    let unknown = section
        .keys()
        .filter(|key| section.get(key).is_some() && !is_known(key));
    unknown
        .map(|key| format!("`{}`", section.path_to(key)))
        .collect()
}

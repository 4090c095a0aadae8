//! Each of llama.cpp's architectures that is read, as the config of the model that it was made from.

use serde_json::{Map, Value, json};

use super::keys::Keys;
use crate::checkpoint::tensors::Tensors;

pub struct Architecture {
    pub name: &'static str,
    model_type: &'static str,
    class: &'static str,
    /// Before the names of its tensors. A head has none.
    pub root: &'static str,
    /// Whether the two values that RoPE turns together were made neighbours.
    pub interleaves_rope: bool,
    /// Whether it is one of Qwen's hybrids, whose norms, decays and value heads are converted.
    pub is_hybrid: bool,
    /// Adds the keys that not every architecture has.
    more: fn(&Facts, &mut Config) -> Result<(), String>,
}

type Config = Map<String, Value>;

pub struct Facts<'a> {
    pub keys: &'a Keys<'a>,
    pub tensors: &'a Tensors,
    pub vocab: usize,
}

const PLAIN: Architecture = Architecture {
    name: "",
    model_type: "",
    class: "",
    root: "model.",
    interleaves_rope: false,
    is_hybrid: false,
    more: |_, _| Ok(()),
};

#[rustfmt::skip]
pub const ARCHITECTURES: [Architecture; 8] = [
    Architecture { name: "llama", model_type: "llama", class: "LlamaForCausalLM", interleaves_rope: true, ..PLAIN },
    Architecture { name: "qwen2", model_type: "qwen2", class: "Qwen2ForCausalLM", ..PLAIN },
    Architecture { name: "qwen3", model_type: "qwen3", class: "Qwen3ForCausalLM", ..PLAIN },
    Architecture { name: "qwen3moe", model_type: "qwen3_moe", class: "Qwen3MoeForCausalLM", more: mixture, ..PLAIN },
    Architecture { name: "qwen35", model_type: "qwen3_5_text", class: "Qwen3_5ForCausalLM", is_hybrid: true, more: hybrid, ..PLAIN },
    Architecture { name: "qwen35moe", model_type: "qwen3_5_moe_text", class: "Qwen3_5MoeForCausalLM", is_hybrid: true,
        more: |facts, config| hybrid(facts, config).and(mixture(facts, config)), ..PLAIN },
    Architecture { name: "eagle3", model_type: "llama", class: "LlamaForCausalLMEagle3", root: "", interleaves_rope: true, more: eagle3, ..PLAIN },
    Architecture { name: "dflash", model_type: "qwen3", class: "DFlashDraftModel", root: "", more: dflash, ..PLAIN },
];

/// Each is a key of the config, and then the GGUF's.
fn copy(keys: &Keys, config: &mut Config, pairs: &[[&str; 2]]) {
    for [ours, theirs] in pairs {
        config.extend(
            keys.get(theirs)
                .map(|value| ((*ours).to_owned(), value.clone())),
        );
    }
}

fn set(config: &mut Config, values: Value) {
    config.extend(values.as_object().cloned().unwrap_or_default());
}

impl Architecture {
    /// The error says why the model is not read.
    pub fn config(&self, facts: &Facts) -> Result<Config, String> {
        let Facts { keys, tensors, .. } = facts;
        let has = |end: &str| tensors.by_name.keys().any(|name| name.ends_with(end));
        let head_size = keys.head_size()?;
        let mut config = Config::new();
        let common = json!({
            "architectures": [self.class],
            "model_type": self.model_type,
            "num_hidden_layers": keys.layers()?,
            "head_dim": head_size,
            "vocab_size": facts.vocab,
            "tie_word_embeddings": !self.root.is_empty() && !has("lm_head.weight"),
            "attention_bias": has("o_proj.bias"),
            "mlp_bias": has("down_proj.bias"),
            "rope_scaling": rope_scaling(keys)?,
        });
        set(&mut config, common);
        let sizes = [
            ["hidden_size", "embedding_length"],
            ["intermediate_size", "feed_forward_length"],
            ["num_attention_heads", "attention.head_count"],
            ["num_key_value_heads", "attention.head_count_kv"],
            ["max_position_embeddings", "context_length"],
            ["rms_norm_eps", "attention.layer_norm_rms_epsilon"],
            ["rope_theta", "rope.freq_base"],
        ];
        copy(keys, &mut config, &sizes);
        let rotated = keys.count("rope.dimension_count").unwrap_or(head_size);
        if rotated != head_size || self.is_hybrid {
            let share = rotated as f64 / head_size as f64;
            set(&mut config, json!({ "partial_rotary_factor": share }));
        }
        if keys
            .count("attention.value_length")
            .is_some_and(|size| size != head_size)
        {
            return Err("its keys and values have heads of different sizes".to_owned());
        }
        // The tokens give the first, and on text the sections of M-RoPE are plain RoPE.
        let _ = ["vocab_size", "rope.dimension_sections"].map(|key| keys.get(key));
        (self.more)(facts, &mut config)?;
        Ok(config)
    }
}

fn rope_scaling(keys: &Keys) -> Result<Value, String> {
    let kind = keys.get("rope.scaling.type").and_then(Value::as_str);
    let mut scaling = Config::new();
    copy(keys, &mut scaling, &[["rope_type", "rope.scaling.type"]]);
    let factor = ["factor", "rope.scaling.factor"];
    match kind {
        None | Some("none") => return Ok(Value::Null),
        Some("linear") => copy(keys, &mut scaling, &[factor]),
        Some("yarn") => {
            let original = [
                "original_max_position_embeddings",
                "rope.scaling.original_context_length",
            ];
            copy(keys, &mut scaling, &[factor, original]);
        }
        Some(other) => return Err(format!("it has RoPE scaling of type `{other:.40}`")),
    }
    Ok(scaling.into())
}

/// llama.cpp always renormalises the weights of Qwen's chosen experts.
fn mixture(Facts { keys, .. }: &Facts, config: &mut Config) -> Result<(), String> {
    let sizes = [
        ["num_experts", "expert_count"],
        ["num_experts_per_tok", "expert_used_count"],
        ["moe_intermediate_size", "expert_feed_forward_length"],
        [
            "shared_expert_intermediate_size",
            "expert_shared_feed_forward_length",
        ],
    ];
    copy(keys, config, &sizes);
    set(config, json!({ "norm_topk_prob": true }));
    Ok(())
}

fn hybrid(Facts { keys, .. }: &Facts, config: &mut Config) -> Result<(), String> {
    let sizes = [
        ["linear_conv_kernel_dim", "ssm.conv_kernel"],
        ["linear_key_head_dim", "ssm.state_size"],
        ["linear_num_key_heads", "ssm.group_count"],
        ["linear_num_value_heads", "ssm.time_step_rank"],
        ["full_attention_interval", "full_attention_interval"],
        ["mtp_num_hidden_layers", "nextn_predict_layers"],
    ];
    copy(keys, config, &sizes);
    let value_size = keys.required("ssm.inner_size")? / keys.required("ssm.time_step_rank")?;
    set(config, json!({ "linear_value_head_dim": value_size }));
    let kinds = layer_types(keys, "attention.recurrent_layers", "linear_attention")?;
    config.extend(kinds);
    Ok(())
}

/// From a flag for each layer, which is set where the layer is of this `kind`.
fn layer_types(keys: &Keys, key: &str, kind: &str) -> Result<Option<(String, Value)>, String> {
    let Some(flags) = keys.get(key) else {
        return Ok(None);
    };
    let flags = flags.as_array().ok_or(format!("its `{key}` is no list"))?;
    let kind = |flag: &Value| {
        if *flag == true {
            kind
        } else {
            "full_attention"
        }
    };
    let kinds = flags.iter().take(keys.layers()?).map(kind).collect();
    Ok(Some(("layer_types".to_owned(), kinds)))
}

fn eagle3(facts: &Facts, config: &mut Config) -> Result<(), String> {
    let own = [
        ["eagle_aux_hidden_state_layer_ids", "target_layers"],
        ["target_hidden_size", "target_hidden_size"],
        ["norm_before_residual", "norm_before_residual"],
        ["norm_before_fc", "norm_before_fc"],
    ];
    copy(facts.keys, config, &own);
    let mapped = facts.tensors.get("d2t").and_then(|map| map.shape.first());
    set(
        config,
        json!({ "draft_vocab_size": mapped.unwrap_or(&facts.vocab) }),
    );
    Ok(())
}

/// llama.cpp lets a block's positions see later ones in every layer, unless the file says not.
fn dflash(Facts { keys, .. }: &Facts, config: &mut Config) -> Result<(), String> {
    let inputs = keys.get("target_layers").and_then(Value::as_array);
    let output_before = |layer: &Value| layer.as_u64()?.checked_sub(1);
    let own = json!({
        "is_causal": keys.get("attention.causal").unwrap_or(&false.into()),
        "use_sliding_window": keys.get("attention.sliding_window").is_some(),
        "dflash_config": {
            "target_layer_ids": inputs.map(|all| Vec::from_iter(all.iter().map(output_before))),
            "mask_token_id": keys.metadata.get("tokenizer.ggml.mask_token_id"),
        },
    });
    set(config, own);
    let sizes = [
        ["block_size", "block_size"],
        ["sliding_window", "attention.sliding_window"],
    ];
    copy(keys, config, &sizes);
    config.extend(layer_types(
        keys,
        "attention.sliding_window_pattern",
        "sliding_attention",
    )?);
    Ok(())
}

/// The converter stores Llama 3's scaling as a divisor for each of RoPE's frequencies. The last is the
/// factor, and any that is between 1 and the factor tells the original context length.
pub fn llama3_scaling(divisors: &[f32], base: f64) -> Result<Value, String> {
    let (slow_turns, fast_turns) = (1.0, 4.0);
    let divisors = Vec::from_iter(divisors.iter().copied().map(f64::from));
    let factor = divisors.last().copied().unwrap_or(1.0);
    let turns_a_position =
        |pair: usize| base.powf(-(pair as f64) / divisors.len() as f64) / std::f64::consts::TAU;
    let between = divisors.iter().position(|own| 1.0 < *own && *own < factor);
    let positions = between.map_or(8192.0, |pair| {
        let slowed = (1.0 - 1.0 / divisors[pair]) / (1.0 - 1.0 / factor);
        ((fast_turns - slowed * (fast_turns - slow_turns)) / turns_a_position(pair)).round()
    });
    let is_as_expected = |(pair, divisor): (usize, &f64)| {
        let turns = turns_a_position(pair) * positions;
        let slowed = ((fast_turns - turns) / (fast_turns - slow_turns)).clamp(0.0, 1.0);
        (divisor * (1.0 - slowed + slowed / factor) - 1.0).abs() < 1e-4
    };
    if !divisors.iter().enumerate().all(is_as_expected) {
        return Err("its `rope_freqs.weight` is not that of Llama 3".to_owned());
    }
    Ok(json!({
        "rope_type": "llama3",
        "factor": factor,
        "low_freq_factor": slow_turns,
        "high_freq_factor": fast_turns,
        "original_max_position_embeddings": positions as u64,
    }))
}

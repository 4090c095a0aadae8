//! Gemma 3: a norm on both sides of each sublayer, a scaled embedding, and a RoPE for each type of
//! layer. Gemma 4 is built on the same parts.

use serde_json::Value;

use super::definition::{Family, Runs};
use super::parts::{Attention, Config, Layer, usable};
use crate::checkpoint::assistant::{FULL, SLIDING};
use crate::checkpoint::spec::{
    Activation, EmbeddingSpec, Heads, MlpSpec, Op, RopeSpec, Sublayer, axis,
};
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["gemma3"],
    describe: Some(describe),
    embedding: |config, _, _| Ok(scaled_embedding(config)),
    runs: Runs::IfEveryKeyIsKnown(KEYS),
    has_zero_centred_norms: true,
    ties_by_default: true,
    defaults: &[
        ("head_dim", 256.0),
        ("intermediate_size", 9216.0),
        ("num_attention_heads", 8.0),
        ("num_key_value_heads", 4.0),
        ("query_pre_attn_scalar", 256.0),
        ("sliding_window", 4096.0),
        ("sliding_window_pattern", 6.0),
    ],
    ..Family::OUTLINED
};

/// Neither transformers nor an engine caps Gemma 3's attention scores, whatever its config says.
const KEYS: &str = "attn_logit_softcapping cache_implementation final_logit_softcapping \
    full_attention hidden_act hidden_activation layer_types query_pre_attn_scalar \
    rope_local_base_freq sliding_attention sliding_window sliding_window_pattern \
    use_bidirectional_attention";

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let config = layer.config;
    let kind = layer_type(layer)?;
    let heads = heads(
        config,
        config.count("num_key_value_heads")?,
        config.count("head_dim")?,
    )?;
    let with = Attention {
        qk_norm: true,
        window: window(config, kind),
        ..Attention::of_llama(layer)?
    };
    let mut attention = layer.attention_of(&with, heads, rope(config, kind, heads.size)?)?;
    attention.scale = (config.count("query_pre_attn_scalar")? as f32)
        .sqrt()
        .recip();
    if config.switch("use_bidirectional_attention") == Some(true) {
        config.cannot_run("attention that is not causal");
    }
    sublayers(layer, Op::Attention(attention), mlp(layer, 1)?)
}

fn layer_type<'a>(layer: &Layer<'a>) -> Result<&'a str, Finding> {
    let config = layer.config;
    let types = config.or_cannot_run(usable(config.sizes, "layer_types", Value::as_array));
    let Some(types) = types else {
        let is_full = (layer.index + 1).is_multiple_of(config.count("sliding_window_pattern")?);
        return Ok(if is_full { FULL } else { SLIDING });
    };
    let kind = types.get(layer.index).and_then(Value::as_str);
    if kind.is_none() {
        config.cannot_run("too few entries in `layer_types`");
    }
    Ok(kind.unwrap_or(FULL))
}

/// Older configs give the full layers' base and scaling in the usual keys.
fn rope(config: &Config, kind: &str, head_size: usize) -> Result<RopeSpec, Finding> {
    let (key, usual) = match kind {
        FULL => ("rope_theta", 1e6),
        _ => ("rope_local_base_freq", 1e4),
    };
    let older = RopeSpec {
        size: head_size,
        base: config.sizes.positive_number(key)?.unwrap_or(usual),
        scaling: None,
    };
    let mut rope = config.rope_by_layer_type(kind, older);
    if let Some(scaling) = config
        .sizes
        .section("rope_scaling")
        .filter(|_| kind == FULL)
    {
        rope.scaling = config
            .or_cannot_run(config.scaling_in(&scaling))
            .or(rope.scaling);
    }
    Ok(rope)
}

pub(super) fn scaled_embedding(config: &Config) -> EmbeddingSpec {
    EmbeddingSpec {
        scale: (config.hidden.size as f32).sqrt(),
        per_layer: None,
    }
}

pub(super) fn heads(config: &Config, keys: usize, size: usize) -> Result<Heads, Finding> {
    let queries = config.count("num_attention_heads")?;
    if !queries.is_multiple_of(keys) {
        config.cannot_run(format!("{keys} key heads for {queries} attention heads"));
    }
    Ok(Heads {
        queries,
        keys,
        size,
    })
}

pub(super) fn window(config: &Config, kind: &str) -> Option<usize> {
    let size = config.whole_number("sliding_window");
    match kind {
        SLIDING if size == 0 => config.cannot_run("no usable `sliding_window`"),
        SLIDING => return Some(size),
        FULL => {}
        other => config.cannot_run(format!("layers of type `{other:.40}`")),
    }
    None
}

pub(super) fn activation(config: &Config) -> Activation {
    match config.or_cannot_run(usable(config.sizes, "hidden_activation", Value::as_str)) {
        Some("silu" | "swish") => return Activation::Silu,
        None | Some("gelu_pytorch_tanh" | "gelu_new") => {}
        Some(other) => config.cannot_run(format!("the activation `{other:.40}`")),
    }
    Activation::GeluTanh
}

/// `widening` times as large as the config says.
pub(super) fn mlp(layer: &Layer, widening: usize) -> Result<MlpSpec, Finding> {
    let key = &["intermediate_size"];
    Ok(MlpSpec {
        activation: activation(layer.config),
        ..layer.swiglu("mlp.", axis(widening * layer.config.count(key[0])?, key))
    })
}

pub(super) fn sublayers(
    layer: &Layer,
    attention: Op,
    mlp: MlpSpec,
) -> Result<Vec<Sublayer>, Finding> {
    let between = |before, op, after| {
        Ok::<_, Finding>(Sublayer {
            post_norm: Some(layer.norm(after)?),
            ..Sublayer::new(Some(layer.norm(before)?), op)
        })
    };
    Ok(vec![
        between("input_layernorm", attention, "post_attention_layernorm")?,
        between(
            "pre_feedforward_layernorm",
            Op::Mlp(mlp),
            "post_feedforward_layernorm",
        )?,
    ])
}

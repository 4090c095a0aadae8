//! Llama 4's text model. Most layers have RoPE and attend within chunks, and the others have neither.

use serde_json::Value;

use super::definition::{Family, Runs};
use super::parts::{Attention, Layer, Role, usable};
use crate::checkpoint::spec::{Fused, Irope, Op, RopeSpec, Scoring, Sublayer, Temperature};
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["llama4_text"],
    describe: Some(describe),
    runs: Runs::IfEveryKeyIsKnown(KEYS),
    makes_heads: true,
    defaults: &[
        ("attn_scale", 0.1),
        ("floor_scale", 8192.0),
        ("interleave_moe_layer_step", 1.0),
        ("no_rope_layer_interval", 4.0),
    ],
    ..Family::OUTLINED
};

const KEYS: &str = "attention_chunk_size attn_scale attn_temperature_tuning cache_implementation \
    floor_scale for_llm_compressor interleave_moe_layer_step intermediate_size_mlp layer_types \
    moe_layers no_rope_layer_interval no_rope_layers num_experts_per_tok num_local_experts \
    router_jitter_noise use_qk_norm";

const DENSE_SIZE: &[&str; 1] = &["intermediate_size_mlp"];
const DEFAULT_CHUNK: usize = 8192;

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    if layer.role == Role::Decoder {
        return layer.sublayers(attention(layer)?, feed_forward(layer)?);
    }
    // A head has Llama 3's layers.
    let attention = layer.attention(Attention::of_llama(layer)?)?;
    layer.sublayers(attention, layer.mlp_of(DENSE_SIZE)?)
}

fn attention(layer: &Layer) -> Result<Op, Finding> {
    let config = layer.config;
    let with = Attention::of_llama(layer)?;
    let heads = layer.heads(with.module)?;
    let has_rope = has_rope(layer)?;
    let rope = if has_rope {
        config.rope(heads.size, false)?
    } else {
        RopeSpec::NONE
    };
    let is_on = |key| config.switch(key) != Some(false);
    let epsilon = config.norm(String::new(), config.hidden)?.epsilon;
    let temperature = Temperature {
        positions: config.count("floor_scale")?,
        scale: config.number("attn_scale").unwrap_or(0.0) as f32,
    };
    let mut attention = layer.attention_of(&with, heads, rope)?;
    attention.irope = Some(Irope {
        chunk: chunk(layer, has_rope)?,
        qk_norm_epsilon: (has_rope && is_on("use_qk_norm")).then_some(epsilon),
        temperature: (!has_rope && is_on("attn_temperature_tuning")).then_some(temperature),
    });
    Ok(Op::Attention(attention))
}

/// In spite of its name, `no_rope_layers` has a 1 for each layer that has RoPE.
fn has_rope(layer: &Layer) -> Result<bool, Finding> {
    let config = layer.config;
    let key = "no_rope_layers";
    let listed = config.sizes.whole_numbers(key)?.unwrap_or_default();
    if listed.is_empty() {
        return Ok(!(layer.index + 1).is_multiple_of(config.count("no_rope_layer_interval")?));
    }
    let own = listed.get(layer.index).map(|flag| *flag != 0);
    own.ok_or_else(|| (config.sizes).bad_value(key, "is too short", "a 0 or 1 for each layer"))
}

fn chunk(layer: &Layer, has_rope: bool) -> Result<Option<usize>, Finding> {
    let config = layer.config;
    let key = "attention_chunk_size";
    let size = match config.sizes.raw(key) {
        Some(_) => config.sizes.count(key)?,
        None => Some(DEFAULT_CHUNK),
    };
    // Engines go by RoPE alone, and transformers by this list.
    let kind = if has_rope {
        "chunked_attention"
    } else {
        "full_attention"
    };
    let kinds = config.or_cannot_run(usable(config.sizes, "layer_types", Value::as_array));
    if size.is_some() && kinds.is_some_and(|kinds| kinds.get(layer.index) != Some(&kind.into())) {
        config.cannot_run("a `layer_types` that does not follow its layers' RoPE");
    }
    Ok(size.filter(|_| has_rope))
}

fn feed_forward(layer: &Layer) -> Result<Op, Finding> {
    let config = layer.config;
    let has_experts = match config.sizes.whole_numbers("moe_layers")? {
        Some(listed) => listed.contains(&(layer.index as i64)),
        None => (layer.index + 1).is_multiple_of(config.count("interleave_moe_layer_step")?),
    };
    if !has_experts {
        return Ok(Op::Mlp(
            layer.swiglu("feed_forward.", layer.size(DENSE_SIZE)?),
        ));
    }
    let mut moe = layer.required_moe("feed_forward.", &["intermediate_size"], false)?;
    moe.router.module = layer.name("feed_forward.router");
    moe.routing.scoring = Scoring::Sigmoid {
        groups: 1,
        chosen_groups: 1,
    };
    moe.weights_inputs = true;
    moe.experts.fused = moe.experts.fused.and(Some(Fused {
        is_interleaved: false,
        is_by_input: true,
    }));
    let size = moe.experts.mlp.intermediate;
    moe.shared_expert = Some(layer.swiglu("feed_forward.shared_expert.", size));
    Ok(Op::Moe(moe))
}

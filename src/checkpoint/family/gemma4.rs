//! Gemma 4: Gemma 3's layer with a scale after it, and larger heads where attention is full. The
//! small models share keys and values and give each layer an input, and the mixture has experts
//! beside its MLP.

use super::definition::{Family, Runs};
use super::gemma3;
use super::parts::{Attention, Config, Layer};
use crate::checkpoint::assistant::{CachedLayer, FULL};
use crate::checkpoint::spec::{
    AttentionSpec, Axis, BesideMlp, EmbeddingSpec, Expected, LinearSpec, MlpSpec, MoeSpec,
    NormSpec, Op, PerLayerEmbedding, PerLayerGate, RopeScaling, RopeSpec, Routing, SHARED_KV,
    Scoring, SharedAttentionSpec, Sublayer, axis,
};
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["gemma4"],
    describe: Some(describe),
    embedding,
    runs: Runs::IfEveryKeyIsKnown(KEYS),
    has_uneven_heads: true,
    ties_by_default: true,
    defaults: &[
        ("hidden_size_per_layer_input", 256.0),
        ("intermediate_size", 9216.0),
        ("num_attention_heads", 8.0),
        ("sliding_window", 512.0),
        ("vocab_size_per_layer_input", 262_144.0),
    ],
    ..Family::OUTLINED
};

pub const UNIFIED: Family = Family {
    model_types: &["gemma4_unified"],
    defaults: &[
        ("intermediate_size", 9216.0),
        ("num_attention_heads", 8.0),
        ("sliding_window", 1024.0),
    ],
    ..FAMILY
};

const KEYS: &str = "attention_k_eq_v cache_implementation enable_moe_block \
    expert_intermediate_size final_logit_softcapping full_attention global_head_dim hidden_act \
    hidden_activation hidden_size_per_layer_input layer_types moe_intermediate_size num_experts \
    num_global_key_value_heads num_kv_shared_layers per_layer_config sliding_attention \
    sliding_window top_k_experts use_bidirectional_attention use_double_wide_mlp \
    vocab_size_per_layer_input";

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let config = layer.config;
    let owners = config
        .layers
        .saturating_sub(config.whole_number("num_kv_shared_layers"));
    let kind = |index| CachedLayer::kind(config.sizes, config.layers, index);
    let is_alike = |index| kind(index) == kind(layer.index);
    let is_shared = layer.index >= owners;
    let attention = if is_shared {
        if !(0..owners).any(is_alike) {
            config.cannot_run("a layer that shares keys and values with no earlier one");
        }
        shared_attention(layer)?
    } else {
        let mut own = attention(layer)?;
        let is_last = !(layer.index + 1..owners).any(is_alike);
        own.shared_as = is_last.then(|| shared_name(layer));
        Op::Attention(own)
    };
    let is_double = is_shared && config.switch("use_double_wide_mlp") == Some(true);
    let mlp = gemma3::mlp(layer, if is_double { 2 } else { 1 })?;
    let mut sublayers = gemma3::sublayers(layer, attention, mlp.clone())?;
    if config.switch("enable_moe_block") == Some(true) {
        sublayers[1].norm = None;
        sublayers[1].op = Op::Moe(moe_beside(layer, mlp)?.into());
    }
    sublayers.extend(per_layer_gate(layer)?);
    Ok(scaled(layer, sublayers))
}

/// An assistant's attention is all to its target's keys and values.
pub fn assistant_layer(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let sublayers = gemma3::sublayers(layer, shared_attention(layer)?, gemma3::mlp(layer, 1)?)?;
    Ok(scaled(layer, sublayers))
}

fn scaled(layer: &Layer, mut sublayers: Vec<Sublayer>) -> Vec<Sublayer> {
    if let Some(last) = sublayers.last_mut() {
        last.residual_scale = Some(Expected::new(layer.name("layer_scalar"), &[axis(1, &[])]));
    }
    sublayers
}

fn attention(layer: &Layer) -> Result<Box<AttentionSpec>, Finding> {
    let config = layer.config;
    let own = CachedLayer::of(config.sizes, config.layers, layer.index)?;
    if config.sizes.text("use_bidirectional_attention") == Some("all") {
        config.cannot_run("attention that is not causal");
    }
    let overrides = CachedLayer::overrides(config.sizes, layer.index);
    let mut overridden = overrides.iter().flat_map(|own| own.keys());
    if let Some(key) = overridden.find(|key| !["head_dim", "num_key_value_heads"].contains(key)) {
        config.cannot_run(format!("`{key:.40}` in its `per_layer_config`"));
    }
    let with = Attention {
        qk_norm: true,
        window: gemma3::window(config, &own.kind),
        ..Attention::of_llama(layer)?
    };
    let heads = gemma3::heads(config, own.kv_heads, own.head_size)?;
    let mut attention = layer.attention_of(&with, heads, rope(config, &own))?;
    attention.scale = 1.0;
    attention.normalises_values = true;
    if own.kind == FULL && config.switch("attention_k_eq_v") == Some(true) {
        attention.qkv[2] = attention.qkv[1].clone();
    }
    Ok(attention)
}

/// The last layer of each type that has keys and values shares them.
fn shared_name(layer: &Layer) -> &'static str {
    let config = layer.config;
    let [of_full, of_sliding] = SHARED_KV;
    match CachedLayer::kind(config.sizes, config.layers, layer.index) {
        FULL => of_full,
        _ => of_sliding,
    }
}

fn shared_attention(layer: &Layer) -> Result<Op, Finding> {
    let whole = *attention(layer)?;
    let [mut query, ..] = whole.qkv;
    let mut output = whole.output;
    query.outputs.keys = &["num_attention_heads", "head_dim", "global_head_dim"];
    output.inputs = query.outputs;
    let head = axis(whole.heads.size, &query.outputs.keys[1..]);
    Ok(Op::SharedAttention(Box::new(SharedAttentionSpec {
        heads: whole.heads,
        rope: whole.rope,
        window: whole.window,
        source: shared_name(layer),
        query,
        query_norm: layer.config.norm(layer.name("self_attn.q_norm"), head)?,
        output,
    })))
}

fn rope(config: &Config, own: &CachedLayer) -> RopeSpec {
    let (base, share) = own.rope;
    let usual = RopeSpec {
        size: own.head_size,
        base,
        scaling: (share < 1.0).then_some(RopeScaling::Proportional { share, factor: 1.0 }),
    };
    if config.sizes.get("rope_scaling").is_some() {
        config.cannot_run("a `rope_scaling` for no one type of layer");
    }
    config.rope_by_layer_type(&own.kind, usual)
}

fn moe_beside(layer: &Layer, mlp: MlpSpec) -> Result<MoeSpec, Finding> {
    let config = layer.config;
    let count = axis(config.count("num_experts")?, &["num_experts"]);
    layer.limit_experts("num_experts", count.size)?;
    let routing = Routing {
        scoring: Scoring::Softmax,
        active: config.count("top_k_experts")?,
        renormalise: true,
        scale: 1.0,
    };
    if routing.active > count.size {
        config.cannot_run("no usable `top_k_experts`");
    }
    // The first checkpoints have the second key.
    let keys = &["moe_intermediate_size", "expert_intermediate_size"];
    let key = keys.iter().find(|key| config.sizes.get(key).is_some());
    let expert = MlpSpec {
        activation: mlp.activation,
        ..layer.swiglu(
            "experts.",
            axis(config.count(key.unwrap_or(&keys[0]))?, keys),
        )
    };
    let norm = |side, number| layer.norm(&format!("{side}_feedforward_layernorm{number}"));
    let beside = BesideMlp {
        mlp,
        mlp_norms: [norm("pre", "")?, norm("post", "_1")?],
        expert_norms: [norm("pre", "_2")?, norm("post", "_2")?],
        router_norm: NormSpec {
            weight: layer.name("router.scale"),
            ..layer.norm("router")?
        },
        expert_scales: Expected::new(layer.name("router.per_expert_scale"), &[count]),
    };
    let router = layer.linear("router.proj", count);
    Ok(MoeSpec {
        beside: Some(beside),
        ..MoeSpec::new(router, routing, layer.routed_experts(count, expert))
    })
}

fn per_layer_size(config: &Config) -> Option<Axis> {
    let key = &["hidden_size_per_layer_input"];
    Some(axis(config.whole_number(key[0]), key)).filter(|axis| axis.size > 0)
}

fn per_layer_gate(layer: &Layer) -> Result<Option<Sublayer>, Finding> {
    let config = layer.config;
    let Some(size) = per_layer_size(config) else {
        return Ok(None);
    };
    let gate = PerLayerGate {
        gate: layer.linear("per_layer_input_gate", size),
        activation: gemma3::activation(config),
        output: LinearSpec::new(layer.name("per_layer_projection"), config.hidden, size),
    };
    Ok(Some(Sublayer {
        post_norm: Some(layer.norm("post_per_layer_input_norm")?),
        ..Sublayer::new(None, Op::PerLayerGate(gate.into()))
    }))
}

fn embedding(config: &Config, root: &str, vocab: usize) -> Result<EmbeddingSpec, Finding> {
    let mut embedding = gemma3::scaled_embedding(config);
    let Some(size) = per_layer_size(config) else {
        return Ok(embedding);
    };
    let key = &["vocab_size_per_layer_input"];
    let tokens = axis(config.count(key[0])?, key);
    if tokens.size < vocab {
        config.cannot_run("tokens with no per-layer input");
    }
    let all = size.times(config.layers);
    let name = |name| format!("{root}{name}");
    embedding.per_layer = Some(Box::new(PerLayerEmbedding {
        table: Expected::new(name("embed_tokens_per_layer.weight"), &[tokens, all]),
        projection: LinearSpec::new(name("per_layer_model_projection"), all, config.hidden),
        norm: config.norm(name("per_layer_projection_norm"), size)?,
    }));
    Ok(embedding)
}

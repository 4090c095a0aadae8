//! DeepSeek V2 to V3.2 and R1, and Kimi K2 and K2.5, which have V3's layers.

use serde_json::Value;

use super::definition::{Family, Runs};
use super::parts::{Attention, Layer, Role};
use crate::checkpoint::mtp_style::MtpStyle;
use crate::checkpoint::spec::{MoeSpec, Op, Sublayer, axis};
use crate::finding::Finding;

pub const V2: Family = Family {
    model_types: &["deepseek_v2"],
    describe: Some(describe_v2),
    runs: Runs::IfEveryKeyIsKnown(KEYS),
    makes_heads: true,
    defaults: &[("n_shared_experts", 2.0)],
    ..Family::OUTLINED
};

pub const V3: Family = Family {
    model_types: &["deepseek_v3", "kimi_k2"],
    describe: Some(describe),
    mtp: Some(MtpStyle::DeepSeek),
    wrappers: &["kimi_k25"],
    defaults: DEFAULTS,
    ..V2
};

pub const V3_2: Family = Family {
    model_types: &["deepseek_v32"],
    describe: Some(describe_sparse),
    makes_heads: false,
    wrappers: &[],
    ..V3
};

const KEYS: &str = "aux_loss_alpha ep_size first_k_dense_replace index_head_dim index_n_heads \
    index_share_for_mtp_iteration index_skip_topk_offset index_topk index_topk_freq \
    index_topk_pattern indexer_rope_interleave indexer_types kv_lora_rank layer_types \
    mlp_layer_types moe_intermediate_size moe_layer_freq moe_router_dtype n_group \
    n_routed_experts n_shared_experts norm_topk_prob num_experts num_experts_per_tok \
    num_local_experts num_mtp_layers partial_rotary_factor q_lora_rank qk_head_dim \
    qk_nope_head_dim qk_rope_head_dim rope_interleave routed_scaling_factor scoring_func seq_aux \
    topk_group topk_method v_head_dim";

const DEFAULTS: &[(&str, f64)] = &[
    ("first_k_dense_replace", 3.0),
    ("index_head_dim", 128.0),
    ("index_n_heads", 64.0),
    ("index_skip_topk_offset", 2.0),
    ("n_group", 8.0),
    ("n_shared_experts", 1.0),
    ("routed_scaling_factor", 2.5),
    ("topk_group", 4.0),
];

/// What configs call a layer whose attention is of its family's one kind.
const LAYER_TYPES: [&str; 3] = [
    "full_attention",
    "indexed_attention",
    "deepseek_sparse_attention",
];

fn describe_v2(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let config = layer.config;
    let Some(mut moe) = experts(layer, false)? else {
        return layer.sublayers(attention(layer)?, layer.mlp()?);
    };
    config.runs_only_with("scoring_func", "softmax");
    config.runs_only_with("topk_method", "greedy");
    // Transformers ignores it, and engines do not.
    config.runs_only_with("norm_topk_prob", false);
    moe.routing.scale = config.number("routed_scaling_factor").unwrap_or(1.0) as f32;
    layer.sublayers(attention(layer)?, Op::Moe(moe))
}

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let has_a_correction = layer.config.sizes.text("topk_method") == Some("noaux_tc");
    layer.sublayers(attention(layer)?, feed_forward(layer, has_a_correction)?)
}

fn describe_sparse(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    // Transformers then takes 2,048, and engines leave the indexer out.
    if layer.config.sizes.get("index_topk").is_none() {
        layer.config.cannot_run("no `index_topk`");
    }
    describe(layer)
}

fn attention(layer: &Layer) -> Result<Op, Finding> {
    let config = layer.config;
    let kinds = config.sizes.get("layer_types");
    if let Some(kind) = kinds.and_then(|kinds| kinds.get(layer.index))
        && !LAYER_TYPES.iter().any(|known| kind == known)
    {
        config.cannot_run(format!("a layer of type {:.40}", kind.to_string()));
    }
    // The attention is then not DeepSeek's own, and only its tensors tell of it.
    if config.sizes.get("kv_lora_rank").is_none() {
        config.cannot_run("no `kv_lora_rank`");
    }
    layer.attention(Attention {
        qk_norm: layer.has("self_attn.q_norm.weight"),
        output_bias: layer.has("self_attn.o_proj.bias"),
        ..Attention::of_llama(layer)?
    })
}

/// After the first few layers, experts with a sigmoid router.
pub(super) fn feed_forward(layer: &Layer, has_a_correction: bool) -> Result<Op, Finding> {
    let config = layer.config;
    let Some(mut moe) = experts(layer, true)? else {
        return layer.mlp();
    };
    config.runs_only_with("scoring_func", "sigmoid");
    config.runs_only_with("topk_method", "noaux_tc");
    layer.route_by_sigmoid(&mut moe, has_a_correction);
    Ok(Op::Moe(moe))
}

/// With a softmax router, and shared experts that have no gate. Absent in a dense layer.
fn experts(layer: &Layer, renormalises_by_default: bool) -> Result<Option<Box<MoeSpec>>, Finding> {
    let config = layer.config;
    if is_dense(layer) {
        return Ok(None);
    }
    let renormalise = config.switch("norm_topk_prob");
    let Some(mut moe) = layer.moe(renormalise.unwrap_or(renormalises_by_default))? else {
        return Ok(None);
    };
    config.runs_only_with("moe_layer_freq", 1);
    let shared = config.whole_number("n_shared_experts") * moe.experts.mlp.intermediate.size;
    if shared > 0 {
        let size = axis(shared, &["n_shared_experts", "moe_intermediate_size"]);
        moe.shared_expert = Some(layer.swiglu("mlp.shared_experts.", size));
    }
    Ok(Some(moe))
}

fn is_dense(layer: &Layer) -> bool {
    let config = layer.config;
    match (layer.role, config.sizes.get("mlp_layer_types")) {
        (Role::Decoder, None) => layer.index < config.whole_number("first_k_dense_replace"),
        (Role::Decoder, Some(kinds)) => {
            let kind = kinds.get(layer.index).and_then(Value::as_str);
            if !matches!(kind, Some("dense" | "sparse")) {
                config.cannot_run("an `mlp_layer_types` that does not fit its layers");
            }
            kind == Some("dense")
        }
        (role, _) => role != Role::Mtp,
    }
}

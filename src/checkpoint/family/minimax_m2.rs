//! MiniMax M2 to M2.7: partial RoPE, a norm over all the heads of the queries and of the keys, and
//! experts with a sigmoid router. Their configs count MTP layers, which no engine runs.

use super::definition::{Family, Runs};
use super::parts::{Attention, Layer};
use crate::checkpoint::spec::{Expected, Op, Scoring, Sublayer};
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["minimax_m2"],
    describe: Some(describe),
    runs: Runs::IfEveryKeyIsKnown(KEYS),
    ..Family::OUTLINED
};

const KEYS: &str = "attn_type_list layernorm_full_attention_beta layernorm_linear_attention_beta \
    layernorm_mlp_beta mlp_intermediate_size mtp_transformer_layers norm_topk_prob num_experts \
    num_experts_per_tok num_local_experts num_mtp_modules partial_rotary_factor qk_norm_type \
    rotary_dim router_jitter_noise scoring_func shared_intermediate_size shared_moe_mode \
    swa_rope_theta use_mtp use_qk_norm use_routing_bias";

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let config = layer.config;
    config.runs_only_with("qk_norm_type", "per_layer");
    config.runs_only_with("scoring_func", "sigmoid");
    config.runs_only_with("norm_topk_prob", true);
    config.runs_only_with("shared_intermediate_size", 0);
    // transformers reads none of these three keys, so the weights have the last word.
    let attention = Attention {
        qkv_bias: config.switch("attention_bias") == Some(true)
            && layer.has("self_attn.q_proj.bias"),
        output_bias: false,
        qk_norm: config.switch("use_qk_norm") != Some(false)
            || layer.has("self_attn.q_norm.weight"),
        norms_heads_together: true,
        takes_partial_rope: true,
        ..Attention::of_llama(layer)?
    };
    let has_a_correction = config.switch("use_routing_bias") != Some(false);
    layer.sublayers(
        layer.attention(attention)?,
        experts(layer, has_a_correction)?,
    )
}

/// The published names are Mixtral's, and transformers has others in memory.
fn experts(layer: &Layer, has_a_correction: bool) -> Result<Op, Finding> {
    let module = if layer.has_module("mlp") {
        "mlp."
    } else {
        "block_sparse_moe."
    };
    let mut moe = layer.required_moe(module, &["intermediate_size"], true)?;
    if !layer.has_module(&format!("{module}experts.0.down_proj")) {
        moe.experts.mlp.modules = ["w1", "w3", "w2"];
    }
    let bias = layer.name(&format!("{module}e_score_correction_bias"));
    let bias = Expected::new(bias, &[moe.experts.count]).allowing_zeros();
    moe.correction_bias = Some(bias.required_if(has_a_correction));
    moe.routing.scoring = Scoring::Sigmoid {
        groups: 1,
        chosen_groups: 1,
    };
    Ok(Op::Moe(moe))
}

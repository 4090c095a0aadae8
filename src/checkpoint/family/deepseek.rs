//! DeepSeek V2 and V3, and the models that share their layers. Their heads and MTP layers are
//! audited tensor by tensor. Latent attention is not run.

use super::definition::Family;
use super::parts::{Attention, Layer, Role};
use crate::checkpoint::mtp_style::MtpStyle;
use crate::checkpoint::spec::{Expected, Op, Scoring, Sublayer, axis};
use crate::finding::Finding;

pub const V2: Family = Family {
    model_types: &["deepseek_v2"],
    describe: Some(describe),
    makes_heads: true,
    ..Family::OUTLINED
};

pub const V3: Family = Family {
    model_types: &["deepseek_v3", "kimi_k2"],
    mtp: Some(MtpStyle::DeepSeek),
    ..V2
};

pub const LATER: Family = Family {
    model_types: &["deepseek_v32", "glm4_moe_lite", "glm_moe_dsa"],
    makes_heads: false,
    ..V3
};

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    // With no `kv_lora_rank` the attention is not DeepSeek's own, and only its tensors tell of it.
    let attention = Attention {
        qk_norm: layer.has("self_attn.q_norm.weight"),
        output_bias: layer.has("self_attn.o_proj.bias"),
        ..Attention::of_llama(layer)?
    };
    let has_a_correction = layer.config.sizes.text("topk_method") == Some("noaux_tc");
    layer.sublayers(
        layer.attention(attention)?,
        feed_forward(layer, has_a_correction)?,
    )
}

/// After the first few layers, experts with a sigmoid router, and shared ones that have no gate.
pub(super) fn feed_forward(layer: &Layer, has_a_correction: bool) -> Result<Op, Finding> {
    let config = layer.config;
    let is_dense = match layer.role {
        Role::Decoder => layer.index < config.whole_number("first_k_dense_replace"),
        Role::Mtp => false,
        Role::Eagle | Role::Dflash => true,
    };
    if is_dense {
        return layer.mlp();
    }
    let Some(mut moe) = layer.moe(config.switch("norm_topk_prob").unwrap_or(true))? else {
        return layer.mlp();
    };
    let count = moe.experts.count;
    let bias = Expected::new(layer.name("mlp.gate.e_score_correction_bias"), &[count]);
    moe.correction_bias = Some(bias.required_if(has_a_correction).allowing_zeros());

    let groups = config.whole_number("n_group").max(1);
    let chosen_groups = config.whole_number("topk_group").max(1);
    let is_usable = count.size.is_multiple_of(groups)
        && chosen_groups <= groups
        && moe.routing.active <= count.size / groups * chosen_groups;
    if !is_usable {
        config.cannot_run("an `n_group` and `topk_group` that do not fit its experts");
    }
    moe.routing.scoring = Scoring::Sigmoid {
        groups,
        chosen_groups,
    };
    moe.routing.scale = config.number("routed_scaling_factor").unwrap_or(1.0) as f32;

    let shared = config.whole_number("n_shared_experts") * moe.experts.mlp.intermediate.size;
    if shared > 0 {
        let size = axis(shared, &["n_shared_experts", "moe_intermediate_size"]);
        moe.shared_expert = Some(layer.swiglu("mlp.shared_experts.", size));
    }
    Ok(Op::Moe(moe))
}

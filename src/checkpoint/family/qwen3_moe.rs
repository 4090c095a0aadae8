//! Qwen3's mixtures of experts.

use super::definition::{Depth, Family, Runs};
use super::parts::{Attention, Layer, Role, Sliding};
use crate::checkpoint::spec::{LinearSpec, Op, Sublayer, axis};
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["qwen3_moe"],
    describe: Some(describe),
    audit: Depth::UnquantisedTensors,
    runs: Runs::UnlessAKeyIsForeign,
    ..Family::OUTLINED
};

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let attention = Attention {
        qk_norm: true,
        window: layer.window(Sliding::EveryLayerIfOn),
        ..Attention::of_llama(layer)?
    };
    let sizes = layer.config.sizes;
    if sizes.index("n_shared_experts") > Some(0) || sizes.text("topk_method") == Some("noaux_tc") {
        layer
            .config
            .cannot_run("DeepSeek's shared experts or router");
    }
    let feed_forward = feed_forward(
        layer,
        layer.config.switch("norm_topk_prob").unwrap_or(false),
    )?;
    layer.sublayers(layer.attention(attention)?, feed_forward)
}

/// Experts with a softmax router and perhaps a gated shared one, or an MLP in the dense layers.
pub(super) fn feed_forward(layer: &Layer, renormalise: bool) -> Result<Op, Finding> {
    let sizes = layer.config.sizes;
    let listed = sizes.whole_numbers("mlp_only_layers")?.unwrap_or_default();
    let step = sizes.count("decoder_sparse_step")?.unwrap_or(1);
    let is_dense =
        listed.contains(&(layer.index as i64)) || !(layer.index + 1).is_multiple_of(step);
    // An MTP layer is numbered 0, but only some exporters make it dense when layer 0 is.
    if is_dense && !(layer.role == Role::Mtp && layer.has("mlp.gate.weight")) {
        return layer.mlp();
    }
    let Some(mut moe) = layer.moe(renormalise)? else {
        return layer.mlp();
    };
    if let Some(size @ 1..) = sizes.index("shared_expert_intermediate_size") {
        let size = axis(size, &["shared_expert_intermediate_size"]);
        moe.shared_expert = Some(layer.swiglu("mlp.shared_expert.", size));
        let gate = layer.name("mlp.shared_expert_gate");
        moe.shared_expert_gate = Some(LinearSpec::new(gate, axis(1, &[]), layer.config.hidden));
    }
    Ok(Op::Moe(moe))
}

//! GLM-4.5 to 4.7: grouped-query attention with partial RoPE, and DeepSeek V3's experts and MTP.

use super::deepseek;
use super::definition::{Family, Runs};
use super::parts::{Attention, Layer};
use crate::checkpoint::mtp_style::MtpStyle;
use crate::checkpoint::spec::Sublayer;
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["glm4_moe"],
    describe: Some(describe),
    runs: Runs::IfEveryKeyIsKnown(KEYS),
    mtp: Some(MtpStyle::DeepSeek),
    defaults: &[
        ("partial_rotary_factor", 0.5),
        ("first_k_dense_replace", 1.0),
        ("n_shared_experts", 1.0),
    ],
    ..Family::OUTLINED
};

const KEYS: &str = "first_k_dense_replace moe_intermediate_size n_group n_routed_experts \
    n_shared_experts norm_topk_prob num_experts_per_tok num_local_experts num_mtp_layers \
    partial_rotary_factor routed_scaling_factor topk_group use_qk_norm";

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let attention = layer.attention(Attention {
        output_bias: false,
        qk_norm: layer.config.sizes.flag("use_qk_norm")?.unwrap_or(false),
        takes_partial_rope: true,
        ..Attention::of_llama(layer)?
    })?;
    layer.sublayers(attention, deepseek::feed_forward(layer, true)?)
}

//! Qwen3.5, 3.6 and 3.8, dense and MoE: Qwen3-Next's layers with separate projections, usually as
//! the text model of a multimodal checkpoint. On text, their M-RoPE is plain RoPE.

use super::definition::Family;
use super::parts::Layer;
use super::qwen3_moe;
use super::qwen3_next::{self, CHANNEL_KEYS};
use crate::checkpoint::spec::{DeltaProjections, RecurrentHeads, Sublayer, axis};
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["qwen3_5", "qwen3_5_moe"],
    describe: Some(describe),
    ..qwen3_next::FAMILY
};

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let projections = |heads: RecurrentHeads| {
        let qkv = axis(heads.conv_channels(), CHANNEL_KEYS);
        let z = axis(heads.value_channels(), &CHANNEL_KEYS[2..]);
        let each_head = axis(heads.values, &["linear_num_value_heads"]);
        let linears = [("qkv", qkv), ("z", z), ("b", each_head), ("a", each_head)]
            .map(|(name, outputs)| layer.linear(&format!("linear_attn.in_proj_{name}"), outputs));
        DeltaProjections::Separate(Box::new(linears))
    };
    // transformers always renormalises, and the engines obey the key.
    if layer.config.switch("norm_topk_prob") == Some(false) {
        layer.config.cannot_run("`norm_topk_prob` false");
    }
    layer.sublayers(
        qwen3_next::token_mixer(layer, projections)?,
        qwen3_moe::feed_forward(layer, true)?,
    )
}

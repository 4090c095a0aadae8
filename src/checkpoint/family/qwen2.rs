//! Qwen2 and Qwen2.5: Llama's layer with biases for queries, keys and values.

use super::definition::Family;
use super::parts::{Attention, Layer, Sliding};
use crate::checkpoint::spec::Sublayer;
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["qwen2"],
    describe: Some(describe),
    ..Family::DENSE
};

pub(super) fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let llama = Attention::of_llama(layer)?;
    let attention = Attention {
        qkv_bias: llama.qkv_bias || !layer.is_a_head_without("proj.bias"),
        output_bias: false,
        window: layer.window(Sliding::LaterLayersIfOn),
        ..llama
    };
    layer.sublayers(layer.attention(attention)?, layer.mlp()?)
}

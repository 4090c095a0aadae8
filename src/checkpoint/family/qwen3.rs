//! Qwen3: Llama's layer with a norm on each head of the queries and keys.

use super::definition::Family;
use super::parts::{Attention, Layer, Role, Sliding};
use crate::checkpoint::spec::Sublayer;
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["qwen3"],
    describe: Some(describe),
    ..Family::DENSE
};

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let attention = Attention {
        qk_norm: !layer.is_a_head_without("norm.weight"),
        takes_partial_rope: layer.role == Role::Dflash,
        window: layer.window(Sliding::LaterLayersIfOn),
        ..Attention::of_llama(layer)?
    };
    layer.sublayers(layer.attention(attention)?, layer.mlp()?)
}

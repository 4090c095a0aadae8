//! Llama 4. Only the dense layer that its EAGLE3 heads have is described.

use super::definition::Family;
use super::parts::{Attention, Layer};
use crate::checkpoint::spec::Sublayer;
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["llama4_text"],
    describe: Some(describe),
    makes_heads: true,
    ..Family::OUTLINED
};

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let attention = layer.attention(Attention::of_llama(layer)?)?;
    layer.sublayers(attention, layer.mlp_of(&["intermediate_size_mlp"])?)
}

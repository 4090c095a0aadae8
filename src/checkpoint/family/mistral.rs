//! Mistral: Llama's layer with a sliding window.

use super::definition::Family;
use super::parts::{Attention, Layer, Sliding};
use crate::checkpoint::spec::Sublayer;
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["mistral"],
    describe: Some(describe),
    ..Family::DENSE
};

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let attention = Attention {
        window: layer.window(Sliding::Always),
        ..Attention::of_llama(layer)?
    };
    layer.sublayers(layer.attention(attention)?, layer.mlp()?)
}

//! Llama 2 and 3, and the many models that borrow their config.

use super::definition::Family;
use super::parts::{Attention, Layer, Sliding};
use crate::checkpoint::spec::Sublayer;
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["llama"],
    describe: Some(describe),
    ..Family::DENSE
};

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let attention = Attention {
        window: layer.window(Sliding::ByLayerType),
        ..Attention::of_llama(layer)?
    };
    layer.sublayers(layer.attention(attention)?, layer.mlp()?)
}

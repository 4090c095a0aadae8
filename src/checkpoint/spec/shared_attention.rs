//! Attention with only queries of its own, to the keys and values of an earlier layer or of a target.

use super::attention::Heads;
use super::rope::RopeSpec;
use super::tensor::{Expected, LinearSpec, NormSpec};

/// What the keys and values of Gemma 4's full and sliding layers are shared as. An assistant gets
/// them in this order.
pub const SHARED_KV: [&str; 2] = ["kv.full", "kv.sliding"];

#[derive(Clone, Debug)]
pub struct SharedAttentionSpec {
    pub heads: Heads,
    pub rope: RopeSpec,
    pub window: Option<usize>,
    /// One of `SHARED_KV`.
    pub source: &'static str,
    pub query: LinearSpec,
    pub query_norm: NormSpec,
    pub output: LinearSpec,
}

impl SharedAttentionSpec {
    /// The size of a position's keys and values together.
    pub fn cache_row(&self) -> usize {
        2 * self.heads.keys * self.heads.size
    }

    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        self.query.list(tensors);
        tensors.push(self.query_norm.tensor());
        self.output.list(tensors);
    }
}

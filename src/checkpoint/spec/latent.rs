//! DeepSeek's multi-head latent attention, and the indexer that makes it sparse.

use super::attention::Heads;
use super::rope::RopeSpec;
use super::tensor::{Expected, LinearSpec, NormSpec};

/// Every head's keys and values are projections of one small vector, the latent.
#[derive(Clone, Debug)]
pub struct LatentSpec {
    /// With the size of the part that RoPE rotates.
    pub heads: Heads,
    /// Of the part of a query or a key that comes before that.
    pub plain_size: usize,
    pub rope: RopeSpec,
    /// Whether the two values that RoPE turns together are neighbours in the projections.
    pub has_interleaved_rope: bool,
    /// With a `q_lora_rank`, the queries are projected from a latent of their own.
    pub query_latent: Option<(LinearSpec, NormSpec)>,
    pub queries: LinearSpec,
    /// The latent, and then the rotated part of the keys, which all heads share.
    pub latent: LinearSpec,
    pub latent_norm: NormSpec,
    /// For each head, the plain part of its keys and then its values.
    pub expansion: LinearSpec,
    pub output: LinearSpec,
    /// A layer with none keeps to the choice that the layer before passes on, if there is one.
    pub indexer: Option<IndexerSpec>,
    pub passes_on_its_choice: bool,
}

/// Scores the positions that a row could attend to, and keeps the best.
#[derive(Clone, Debug)]
pub struct IndexerSpec {
    pub top_k: usize,
    pub has_interleaved_rope: bool,
    /// Whether an MTP layer's later steps are meant to keep to its first step's choice.
    pub serves_later_steps: bool,
    /// From the queries' latent.
    pub queries: LinearSpec,
    /// One head, which all the queries share.
    pub keys: LinearSpec,
    /// With `key_bias`, a LayerNorm.
    pub key_norm: NormSpec,
    pub key_bias: Expected,
    pub head_weights: LinearSpec,
}

impl LatentSpec {
    /// How many heads of a whole chunk of rows attend at a time, which bounds the scratch memory.
    pub const HEADS_TOGETHER: usize = 12;

    /// Those that `rms_norm_eps` and a converter's offset would reach.
    pub fn norms(&self) -> impl Iterator<Item = &NormSpec> {
        let of_queries = self.query_latent.iter().map(|(_, norm)| norm);
        of_queries.chain([&self.latent_norm])
    }

    /// The projections of the layer's input.
    pub fn input_readers(&self) -> [&LinearSpec; 2] {
        let of_queries = self.query_latent.as_ref().map(|(linear, _)| linear);
        [of_queries.unwrap_or(&self.queries), &self.latent]
    }

    /// The values that the layer keeps for each position.
    pub fn cache_row(&self) -> usize {
        let of_indexer = self.indexer.as_ref().map_or(0, |own| {
            own.keys.outputs.size + usize::from(own.serves_later_steps) * own.top_k
        });
        self.latent.outputs.size + of_indexer
    }

    /// The values that it needs for each row while the row goes through it.
    pub fn scratch_row(&self) -> usize {
        let attending = 3 * Self::HEADS_TOGETHER * self.latent.outputs.size;
        let indexing = self.indexer.as_ref();
        let indexing = indexing.map_or(0, |own| 3 * (own.queries.outputs.size + own.top_k));
        2 * (self.queries.outputs.size + self.output.inputs.size) + attending + indexing
    }

    /// The weights of the keys' expansion, of which the runtime makes a transposed copy in f32.
    pub fn transposed_weights(&self) -> usize {
        let of_one_head = self.plain_size * self.latent_norm.size.size;
        self.heads.queries.saturating_mul(of_one_head)
    }

    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        let linears = self.query_latent.iter().map(|(linear, _)| linear);
        for linear in linears.chain([&self.queries, &self.latent, &self.expansion, &self.output]) {
            linear.list(tensors);
        }
        tensors.extend(self.norms().map(NormSpec::tensor));
        if let Some(own) = &self.indexer {
            tensors.extend([&own.keys, &own.queries, &own.head_weights].map(LinearSpec::weight));
            tensors.extend([own.key_norm.tensor(), own.key_bias.clone()]);
        }
    }
}

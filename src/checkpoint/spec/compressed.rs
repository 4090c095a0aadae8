//! DeepSeek V4's attention: a sliding window, and compressed entries for all that came before it.

use super::attention::Heads;
use super::rope::RopeSpec;
use super::tensor::{Expected, LinearSpec, NormSpec};

/// All the query heads share one key, which is also their value.
#[derive(Clone, Debug)]
pub struct CompressedSpec {
    pub heads: Heads,
    /// It turns neighbouring values at the end of a head.
    pub rope: RopeSpec,
    pub window: usize,
    /// For each query head, the score of a slot whose value is zero.
    pub sinks: Expected,
    /// Down to a low rank, and up to the heads.
    pub queries: [LinearSpec; 2],
    pub query_norm: NormSpec,
    pub key: LinearSpec,
    pub key_norm: NormSpec,
    /// Without one, a row sees only its window.
    pub compressor: Option<CompressorSpec>,
    pub indexer: Option<EntryIndexerSpec>,
    /// Each group of heads has its own rows of the first output projection.
    pub output_groups: usize,
    pub output: [LinearSpec; 2],
}

/// Pools each `ratio` tokens into one entry, by a softmax over them for each channel.
#[derive(Clone, Debug)]
pub struct CompressorSpec {
    pub ratio: usize,
    /// Of the values and of their logits. With outputs twice the size of an entry, a token's first
    /// half goes to the entry after its own.
    pub projections: [LinearSpec; 2],
    /// Added to the logits, with a row for each of the `ratio` places.
    pub position_bias: Expected,
    pub norm: NormSpec,
}

/// Chooses the entries that a row sees, by smaller entries of its own.
#[derive(Clone, Debug)]
pub struct EntryIndexerSpec {
    pub compressor: CompressorSpec,
    /// From the queries' low rank.
    pub queries: LinearSpec,
    pub head_weights: LinearSpec,
    pub top_k: usize,
}

impl CompressedSpec {
    /// The values that it keeps for each token: a key, and for each compressor an entry and what
    /// that is made from.
    pub fn cache_row(&self) -> usize {
        let of_indexer = self.indexer.iter().map(|indexer| &indexer.compressor);
        let kept = |own: &CompressorSpec| own.norm.size.size + 2 * own.projections[0].outputs.size;
        self.heads.size
            + self
                .compressor
                .iter()
                .chain(of_indexer)
                .map(kept)
                .sum::<usize>()
    }

    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        for linear in self.queries.iter().chain([&self.key]).chain(&self.output) {
            linear.list(tensors);
        }
        tensors.extend([&self.query_norm, &self.key_norm].map(NormSpec::tensor));
        tensors.push(self.sinks.clone());
        if let Some(compressor) = &self.compressor {
            compressor.list(tensors);
        }
        if let Some(indexer) = &self.indexer {
            indexer.compressor.list(tensors);
            indexer.queries.list(tensors);
            indexer.head_weights.list(tensors);
        }
    }
}

impl CompressorSpec {
    fn list(&self, tensors: &mut Vec<Expected>) {
        tensors.extend(self.projections.iter().map(LinearSpec::weight));
        tensors.extend([self.position_bias.clone(), self.norm.tensor()]);
    }
}

//! What a Gemma 4 assistant has around its layers.

use super::tensor::{Expected, LinearSpec};

#[derive(Clone, Debug)]
pub struct AssistantSpec {
    /// Of the target's embedding and a state of the target's size, side by side.
    pub pre_projection: LinearSpec,
    /// Brings its own state to that size, for the next step.
    pub post_projection: LinearSpec,
    pub centroids: Option<CentroidsSpec>,
}

/// The vocabulary in equal groups. Only the tokens of the groups that score best may be drafted.
#[derive(Clone, Debug)]
pub struct CentroidsSpec {
    pub scorer: LinearSpec,
    /// The tokens of each group in turn.
    pub ordering: Expected,
    pub chosen: usize,
}

impl AssistantSpec {
    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        tensors.extend([self.pre_projection.weight(), self.post_projection.weight()]);
        if let Some(centroids) = &self.centroids {
            tensors.extend([centroids.scorer.weight(), centroids.ordering.clone()]);
        }
    }
}

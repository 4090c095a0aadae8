//! One side of a pair, once it is open.

use std::sync::Arc;

use crate::checkpoint::{Checkpoint, mtp};
use crate::source::Source;

/// One side of a pair: where its files are, and what they say.
#[derive(Clone)]
pub struct Opened {
    pub source: Arc<Source>,
    pub checkpoint: Checkpoint,
}

impl Opened {
    /// Absent unless it is a whole language model.
    pub(super) fn has_mtp(&self) -> Option<bool> {
        let model = self
            .checkpoint
            .model
            .as_ref()
            .filter(|model| !model.is_head())?;
        let mut names = self.checkpoint.tensors.as_ref()?.by_name.keys();
        let is_promised = mtp::promised(model).1 > 0 || self.checkpoint.unindexed_mtp.is_some();
        Some(is_promised || names.any(|name| mtp::owns(model, name)))
    }
}

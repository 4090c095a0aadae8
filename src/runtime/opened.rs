//! From a checkpoint to a model on a device.

use super::backend::BackendRef;
use super::decoder::{Decoder, Embeddings};
use super::draft::Draft;
use super::runnable::Runnable;
use super::weights::WeightStore;
use super::weights::inspection::Inspection;
use crate::error::Result;

/// A checkpoint whose weights are on disk.
pub struct Opened<'a> {
    pub(super) runnable: &'a Runnable<'a>,
    pub(super) weights: WeightStore<'a>,
}

impl Runnable<'_> {
    /// Downloads what is not yet on disk.
    pub fn open(&self, backend: BackendRef) -> Result<Opened<'_>> {
        Ok(Opened {
            runnable: self,
            weights: WeightStore::fetch(
                backend,
                self.source,
                self.formats.tensors,
                self.weights.clone(),
            )?,
        })
    }
}

impl<'a> Opened<'a> {
    /// Has `inspection` examine every tensor that is loaded from now on.
    pub fn inspected_by(mut self, inspection: &'a Inspection) -> Self {
        self.weights.inspection = Some(inspection);
        self
    }

    pub fn load_target(&self) -> Result<Decoder> {
        Decoder::load(&self.weights.resident()?, self.runnable)
    }

    /// What a draft borrows of a target that is not in memory.
    pub fn load_embeddings(&self) -> Result<Embeddings> {
        Embeddings::load(&self.weights, self.runnable)
    }

    pub fn load_draft(&self, target: &Embeddings) -> Result<Draft> {
        // An MTP layer is a small part of its files.
        if self.runnable.model.is_head() {
            return Draft::load(&self.weights, self.runnable, target);
        }
        Draft::load(&self.weights.resident()?, self.runnable, target)
    }
}

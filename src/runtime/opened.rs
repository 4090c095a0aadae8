//! From a checkpoint to a model on a device.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use super::backend::BackendRef;
use super::decoder::{self, Decoder};
use super::draft::Draft;
use super::lender::Lender;
use super::probed_draft::ProbedDraft;
use super::runnable::Runnable;
use super::weights::inspection::Inspection;
use super::weights::{Linear, Shards, Table, WeightStore, spans};
use crate::error::Result;

/// A checkpoint whose weights are on disk, or are streamed from the hub.
#[derive(Clone)]
pub struct Opened<'a> {
    pub(super) runnable: &'a Runnable<'a>,
    pub(super) weights: WeightStore,
    /// What a probe has read of a target, and its draft may borrow.
    embed_tokens: OnceCell<Table>,
    lm_head: RefCell<Option<Linear>>,
}

impl Runnable<'_> {
    /// Downloads what is not yet on disk.
    pub fn open(&self, backend: BackendRef) -> Result<Opened<'_>> {
        self.open_streaming(backend, false)
    }

    /// With `streams`, what is not on disk is read from the hub when it is loaded.
    pub fn open_streaming(&self, backend: BackendRef, streams: bool) -> Result<Opened<'_>> {
        let shards = Shards::open(
            self.source,
            self.formats.tensors,
            streams && self.can_stream(),
        )?;
        Ok(Opened {
            runnable: self,
            weights: WeightStore::new(backend, self.weights.clone(), shards),
            embed_tokens: OnceCell::new(),
            lm_head: RefCell::default(),
        })
    }
}

impl<'a> ProbedDraft<'a> {
    pub fn open(&self, backend: BackendRef) -> Result<Opened<'a>> {
        let mut opened = self.runnable.open_streaming(backend, self.is_streamed)?;
        let weights = &mut opened.weights;
        weights.takes_experts_in_turn = !self.in_turn.is_empty();
        if let Some(folder) = self
            .runnable
            .source
            .own_folder()
            .filter(|_| self.is_streamed)
        {
            let resident = Vec::from_iter(self.resident.iter().flat_map(|own| spans::whole(own)));
            weights.shards = (weights.shards).with_copies(&resident, &self.in_turn, &folder)?;
        }
        Ok(opened)
    }
}

impl<'a> Opened<'a> {
    /// Has `inspection` examine every tensor that is loaded from now on.
    pub fn inspected_by(mut self, inspection: &Arc<Inspection>) -> Self {
        self.weights.inspection = Some(Arc::clone(inspection));
        self
    }

    /// The same weights, as `runnable` wires them.
    pub fn wired_as(&self, runnable: &'a Runnable<'a>) -> Self {
        Self {
            runnable,
            ..self.clone()
        }
    }

    pub fn backend(&self) -> BackendRef {
        self.weights.backend
    }

    pub fn is_streamed(&self) -> bool {
        self.weights.shards.is_streamed()
    }

    pub fn load_target(&self) -> Result<Decoder> {
        Decoder::load(&self.weights.resident()?, self.runnable)
    }

    pub fn load_draft(&self, target: &dyn Lender) -> Result<Draft> {
        // An MTP layer is a small part of its files.
        if self.runnable.model.is_head() || self.weights.takes_experts_in_turn {
            return Draft::load(&self.weights, self.runnable, target);
        }
        Draft::load(&self.weights.resident()?, self.runnable, target)
    }

    /// Frees the output head of a target whose draft has its own.
    pub fn drop_lm_head(&self) {
        self.lm_head.take();
    }

    /// A tied embedding is examined as the output head, for which it is read whole.
    pub(super) fn embedding_store(&self) -> WeightStore {
        if self.runnable.output_head() == self.runnable.spec.embed_tokens.name {
            return self.weights.uninspected();
        }
        self.weights.clone()
    }
}

impl Lender for Opened<'_> {
    fn embed_tokens(&self) -> Result<Table> {
        if let Some(table) = self.embed_tokens.get() {
            return Ok(table.clone());
        }
        let name = &self.runnable.spec.embed_tokens.name;
        let table = self.embedding_store().table(name)?;
        // A mapped one would stay in memory whole, once it has been examined.
        if self.is_streamed() {
            self.embed_tokens.get_or_init(|| table.clone());
        }
        Ok(table)
    }

    fn lm_head(&self) -> Result<Linear> {
        let load = || decoder::load_lm_head(&self.weights, self.runnable);
        let lm_head = self.lm_head.take().map_or_else(load, Ok)?;
        self.lm_head.replace(Some(lm_head.clone()));
        Ok(lm_head)
    }

    fn vocab(&self) -> usize {
        self.runnable.head_storage().rows().len()
    }
}

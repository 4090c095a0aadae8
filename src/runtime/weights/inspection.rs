//! What a run learns of each tensor that it loads: its values, and the activations that pass it.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::gauge::Gauge;
use super::weight::Weight;
use crate::checkpoint::format::Storage;
pub use crate::runtime::backend::cpu::census::Census;

/// A tensor is examined when it is first loaded, so a streamed target is read from disk only once.
#[derive(Default)]
pub struct Inspection {
    /// Whether to note the largest activations, which makes a GPU wait after every product.
    watches_activations: bool,
    tensors: Mutex<BTreeMap<String, Inspected>>,
}

pub struct Inspected {
    /// One for each expert where they are stored together, and otherwise one.
    pub matrices: Vec<Census>,
    pub activations: Gauge,
}

impl Inspection {
    pub fn new(watches_activations: bool) -> Self {
        Self {
            watches_activations,
            ..Self::default()
        }
    }

    /// Gives the gauge for the tensor's layer, if activations are watched.
    pub(super) fn examine(&self, name: &str, storage: &Storage, weight: &Weight) -> Option<Gauge> {
        let mut tensors = self.tensors();
        let inspected = tensors.entry(name.to_owned()).or_insert_with(|| {
            let rows = storage.values.rows;
            let count = storage.experts.unwrap_or(1);
            let census = |number| Census::of(weight.part(number * rows, rows).stored());
            Inspected {
                matrices: (0..count).map(census).collect(),
                activations: Gauge::default(),
            }
        });
        self.watches_activations
            .then(|| inspected.activations.clone())
    }

    /// Those that have been loaded, by name.
    pub fn tensors(&self) -> MutexGuard<'_, BTreeMap<String, Inspected>> {
        self.tensors.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

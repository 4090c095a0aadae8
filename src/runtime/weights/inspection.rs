//! What a run learns of each tensor that it loads: its values, and the activations that pass it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::gauge::Gauge;
use super::weight::Weight;
use crate::checkpoint::format::Storage;
pub use crate::runtime::backend::cpu::census::Census;

/// A tensor is examined when it is first loaded, so a streamed target is read only once.
#[derive(Default)]
pub struct Inspection {
    /// Whether to note the largest activations, which makes a GPU wait after every product.
    pub watches_activations: bool,
    tensors: Mutex<Examined>,
}

/// By name.
pub type Examined = BTreeMap<String, Inspected>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inspected {
    /// One for each expert that was loaded where they are stored together, and otherwise one.
    pub matrices: Vec<Census>,
    /// The first row of each.
    first_rows: BTreeSet<usize>,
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
    pub(super) fn examine(
        &self,
        name: &str,
        storage: &Storage,
        rows: Range<usize>,
        weight: &Weight,
    ) -> Option<Gauge> {
        let mut tensors = self.tensors();
        let inspected = tensors.entry(name.to_owned()).or_default();
        let height = storage.values.rows;
        for first in rows.clone().step_by(height) {
            if inspected.first_rows.insert(first) {
                let matrix = weight.part(first - rows.start, height);
                inspected.matrices.push(Census::of(matrix.stored()));
            }
        }
        self.watches_activations
            .then(|| inspected.activations.clone())
    }

    /// Those that have been loaded, by name.
    pub fn tensors(&self) -> MutexGuard<'_, Examined> {
        self.tensors.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

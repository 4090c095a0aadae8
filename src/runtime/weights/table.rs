//! A weight in which rows are looked up by token.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use super::spans;
use super::store::WeightStore;
use super::weight::Weight;
use crate::checkpoint::format::Storage;
use crate::error::Result;
use crate::runtime::backend::{BackendRef, Buffer};

/// A table up to this size costs less to read whole, and can then be examined.
const MOST_STREAMED_WHOLE: u64 = 64 << 20;
/// The rows that have been streamed are forgotten when they come to this many values.
const MOST_KNOWN_VALUES: usize = 32 << 20;

#[derive(Clone)]
pub enum Table {
    Whole(Weight),
    /// Its rows are asked of the hub as they are needed.
    ByRow(Arc<ByRow>),
}

pub struct ByRow {
    weights: WeightStore,
    name: String,
    storage: Storage,
    known: Mutex<HashMap<usize, Vec<f32>>>,
}

impl WeightStore {
    pub fn table(&self, name: &str) -> Result<Table> {
        if self.reads_whole(name)? {
            return self.weight(name).map(Table::Whole);
        }
        Ok(Table::ByRow(Arc::new(ByRow {
            weights: self.clone(),
            name: name.to_owned(),
            storage: *self.storage(name)?,
            known: Mutex::default(),
        })))
    }

    /// What looking up this many different tokens reads of a table.
    pub fn bytes_to_look_up(&self, name: &str, tokens: usize) -> Result<u64> {
        let storage = self.storage(name)?;
        let by_row = storage.bytes() / storage.rows().len() as u64 * tokens as u64;
        Ok(if self.reads_whole(name)? {
            storage.bytes()
        } else {
            by_row
        })
    }

    fn reads_whole(&self, name: &str) -> Result<bool> {
        let storage = self.storage(name)?;
        let is_due = self
            .inspection
            .as_ref()
            .is_some_and(|own| !own.tensors().contains_key(name));
        let is_at_hand = self.shards.remote(&spans::whole(storage)).is_empty();
        Ok(is_at_hand || (is_due && storage.bytes() <= MOST_STREAMED_WHOLE))
    }
}

impl Table {
    pub fn columns(&self) -> usize {
        match self {
            Self::Whole(weight) => weight.columns(),
            Self::ByRow(table) => table.storage.values.columns,
        }
    }

    /// As `Weight::rows`.
    pub fn rows(&self, backend: BackendRef, ids: &[u32]) -> Result<Buffer> {
        match self {
            Self::Whole(weight) => weight.rows(backend, ids),
            Self::ByRow(table) => {
                Buffer::new(backend, [ids.len(), self.columns()], table.values(ids)?)
            }
        }
    }
}

impl ByRow {
    fn values(&self, ids: &[u32]) -> Result<Vec<f32>> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() * self.storage.values.columns > MOST_KNOWN_VALUES {
            known.clear();
        }
        let last = self.storage.rows().end - 1;
        let rows = ids.iter().map(|id| last.min(*id as usize));
        let missing = BTreeSet::from_iter(rows.clone().filter(|row| !known.contains_key(row)));
        let spans = (missing.iter()).flat_map(|row| spans::of_rows(&self.storage, *row..row + 1));
        self.weights.shards.choose(&[], &Vec::from_iter(spans));
        for row in missing {
            known.insert(row, self.weights.rows(&self.name, row..row + 1)?.widen());
        }
        Ok(Vec::from_iter(rows.map(|row| &known[&row][..])).concat())
    }
}

//! Loads a checkpoint's weights by name.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::inspection::Inspection;
use super::linear::Linear;
use super::mapping::Mapped;
use super::norm::RmsNorm;
use super::shards::Shards;
use super::spans;
use super::weight::Weight;
use crate::checkpoint::format::{Piece, Storage};
use crate::checkpoint::spec::ExpertsSpec;
use crate::error::{Error, Result};
use crate::runtime::backend::{BackendRef, Buffer};
use crate::source::Span;

/// A process may have 65,530 maps, and a weight takes up to four.
const MOST_MAPPED_APART: usize = 4096;

/// With this share of a mixture's experts chosen, the next one's are read before they are.
const NEARLY_ALL: f64 = 0.9;

#[derive(Clone)]
pub struct WeightStore {
    pub backend: BackendRef,
    weights: Arc<BTreeMap<String, Storage>>,
    pub shards: Shards,
    pub inspection: Option<Arc<Inspection>>,
    /// Whether a mixture loads an expert only while rows go through it.
    pub takes_experts_in_turn: bool,
    chose_nearly_all: Arc<AtomicBool>,
}

impl WeightStore {
    pub fn new(
        backend: BackendRef,
        weights: Arc<BTreeMap<String, Storage>>,
        shards: Shards,
    ) -> Self {
        Self {
            backend,
            weights,
            shards,
            inspection: None,
            takes_experts_in_turn: false,
            chose_nearly_all: Arc::default(),
        }
    }

    /// The same, for a model that stays in memory.
    pub fn resident(&self) -> Result<Self> {
        // What was repacked leaves memory only if it has a map to itself.
        let kept = self
            .weights
            .values()
            .filter(|own| !own.is_repacked())
            .count();
        if kept < self.weights.len() && kept <= MOST_MAPPED_APART {
            return Ok(self.clone());
        }
        Ok(Self {
            shards: self.shards.resident()?,
            ..self.clone()
        })
    }

    pub fn uninspected(&self) -> Self {
        Self {
            inspection: None,
            ..self.clone()
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.weights.contains_key(name)
    }

    /// By output, in whatever format it is stored.
    pub fn weight(&self, name: &str) -> Result<Weight> {
        self.experts(name, self.storage(name)?.rows())
    }

    /// Reads and examines only these rows, which are those of whole experts.
    pub fn experts(&self, name: &str, rows: Range<usize>) -> Result<Weight> {
        let storage = self.storage(name)?;
        let mut weight = self.rows(name, rows.clone())?;
        let inspection = self.inspection.as_ref();
        weight.gauge = inspection.and_then(|own| own.examine(name, storage, rows, &weight));
        Ok(weight)
    }

    /// The experts with these numbers will be loaded next, and no others of this mixture.
    pub fn choose(&self, spec: &ExpertsSpec, chosen: &[usize]) {
        if self.shards.is_streamed() {
            let count = spec.count.size;
            self.shards.choose(
                &spans::of_experts(&self.weights, spec, 0..count),
                &spans::of_experts(&self.weights, spec, chosen.iter().copied()),
            );
            let share = chosen.len() as f64 / count as f64;
            self.chose_nearly_all
                .store(share >= NEARLY_ALL, Ordering::Relaxed);
        }
    }

    /// Of the last mixture's experts.
    pub fn chose_nearly_all(&self) -> bool {
        self.chose_nearly_all.load(Ordering::Relaxed)
    }

    /// Reads only these rows, which are counted through the experts.
    pub fn rows(&self, name: &str, rows: Range<usize>) -> Result<Weight> {
        let weight = Weight::read(self.storage(name)?, rows, &|piece| self.bytes(piece));
        weight.map_err(|mut error| {
            error.message = format!("cannot load `{name}`: {}", error.message);
            error
        })
    }

    pub(super) fn storage(&self, name: &str) -> Result<&Storage> {
        let storage = self.weights.get(name);
        storage.ok_or_else(|| Error::unproven(format!("the model has no `{name}`")))
    }

    fn bytes(&self, Piece { shard, bytes }: &Piece) -> Result<Mapped> {
        let mapped = self.shards.bytes(Span::new(*shard, bytes.clone()))?;
        let is_whole = mapped.bytes().len() as u64 == bytes.end - bytes.start;
        let changed = || Error::environment("its file changed after it was audited");
        is_whole.then_some(mapped).ok_or_else(changed)
    }

    /// All the values of a small tensor of any rank.
    pub fn floats(&self, name: &str) -> Result<Vec<f32>> {
        Ok(self.weight(name)?.widen())
    }

    /// A table of numbers that are each below `limit`.
    pub fn indices(&self, name: &str, limit: usize) -> Result<Vec<usize>> {
        let storage = self.storage(name)?;
        let numbers: Vec<u64> = if storage.is_table() {
            let stored = self.bytes(&storage.values.whole())?;
            let words = stored.bytes().chunks(storage.values.bits / 8);
            words
                .map(|word| {
                    word.iter()
                        .rfold(0, |high, byte| high << 8 | u64::from(*byte))
                })
                .collect()
        } else {
            let floats = self.rows(name, storage.rows())?.widen();
            floats.iter().map(|number| *number as i64 as u64).collect()
        };
        if numbers.iter().any(|number| *number >= limit as u64) {
            let message = format!(
                "`{name}` holds a number that is not from 0 to {}",
                limit - 1
            );
            return Err(Error::unproven(message).help("get the weights again"));
        }
        Ok(numbers.into_iter().map(|number| number as usize).collect())
    }

    pub fn place(&self, weight: Weight) -> Result<Linear> {
        let offsets = |(offsets, group)| -> Result<_> {
            Ok(Box::new((
                self.place(offsets)?,
                Buffer::row(self.backend, vec![1.0; group])?,
            )))
        };
        Ok(Linear {
            backend: self.backend,
            offsets: weight.offsets().map(offsets).transpose()?,
            placed: self.backend.place(weight.stored())?,
            bias: None,
            cap: None,
            weight,
        })
    }

    /// The layer whose tensors are `name.weight` and perhaps `name.bias`.
    pub fn linear(&self, name: &str, bias: bool) -> Result<Linear> {
        let bias = bias.then(|| {
            self.weight(&format!("{name}.bias"))?
                .rows(self.backend, &[0])
        });
        Ok(Linear {
            bias: bias.transpose()?,
            ..self.place(self.weight(&format!("{name}.weight"))?)?
        })
    }

    pub fn norm(&self, name: &str, epsilon: f32) -> Result<RmsNorm> {
        let weight = self.weight(name)?;
        Ok(RmsNorm {
            backend: self.backend,
            scale: weight.rows(self.backend, &[0])?,
            gauge: weight.gauge,
            epsilon,
        })
    }
}

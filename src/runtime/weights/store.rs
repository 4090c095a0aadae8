//! Loads a checkpoint's weights by name.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::inspection::Inspection;
use super::linear::Linear;
use super::mapping::Mapped;
use super::norm::RmsNorm;
use super::weight::Weight;
use crate::checkpoint::Tensors;
use crate::checkpoint::format::{Piece, Storage};
use crate::error::{Error, Result};
use crate::runtime::backend::BackendRef;
use crate::source::Source;

/// A process may have 65,530 maps, and a weight takes up to four.
const MOST_MAPPED_APART: usize = 4096;

/// Each tensor is mapped by itself, and so leaves memory when its layer is dropped.
#[derive(Clone)]
pub struct WeightStore<'a> {
    pub backend: BackendRef,
    weights: Arc<BTreeMap<String, Storage>>,
    files: BTreeMap<usize, PathBuf>,
    /// Whole files, where they are mapped: a model with experts has more tensors than a process
    /// may have maps.
    maps: BTreeMap<usize, Mapped>,
    pub inspection: Option<&'a Inspection>,
}

impl<'a> WeightStore<'a> {
    /// Downloads what is not yet on disk.
    pub fn fetch(
        backend: BackendRef,
        source: &Source,
        tensors: &Tensors,
        weights: Arc<BTreeMap<String, Storage>>,
    ) -> Result<Self> {
        let in_use = tensors
            .by_name
            .values()
            .map(|info| (info.shard, &tensors.shards[info.shard].file));
        let files = in_use.collect::<BTreeMap<_, _>>().into_iter();
        Ok(Self {
            backend,
            weights,
            files: files
                .map(|(shard, name)| Ok((shard, source.fetch(name)?)))
                .collect::<Result<_>>()?,
            maps: BTreeMap::new(),
            inspection: None,
        })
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
        let maps = self
            .files
            .iter()
            .map(|(shard, path)| Ok((*shard, Mapped::new(path, 0..u64::MAX)?)));
        Ok(Self {
            maps: maps.collect::<Result<_>>()?,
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
        let storage = self.storage(name)?;
        let mut weight = self.rows(name, storage.rows())?;
        weight.gauge = self
            .inspection
            .and_then(|own| own.examine(name, storage, &weight));
        Ok(weight)
    }

    /// Reads only these rows, which are counted through the experts.
    pub fn rows(&self, name: &str, rows: Range<usize>) -> Result<Weight> {
        let weight = Weight::read(self.storage(name)?, rows, &|piece| self.bytes(piece));
        weight.map_err(|mut error| {
            error.message = format!("cannot load `{name}`: {}", error.message);
            error
        })
    }

    fn storage(&self, name: &str) -> Result<&Storage> {
        let storage = self.weights.get(name);
        storage.ok_or_else(|| Error::unproven(format!("the model has no `{name}`")))
    }

    fn bytes(&self, Piece { shard, bytes }: &Piece) -> Result<Mapped> {
        let mapped = match self.maps.get(shard) {
            Some(whole) => whole.part(bytes.clone()),
            None => Mapped::new(&self.files[shard], bytes.clone())?,
        };
        let is_whole = mapped.bytes().len() as u64 == bytes.end - bytes.start;
        let changed = || Error::environment("its file changed after it was audited");
        is_whole.then_some(mapped).ok_or_else(changed)
    }

    /// All the values of a small tensor of any rank.
    pub fn floats(&self, name: &str) -> Result<Vec<f32>> {
        Ok(self.weight(name)?.widen())
    }

    pub fn place(&self, weight: Weight) -> Result<Linear> {
        Ok(Linear {
            backend: self.backend,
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

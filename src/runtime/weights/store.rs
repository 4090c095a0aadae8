//! Loads a checkpoint's weights by name.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use memmap2::Mmap;

use super::inspection::Inspection;
use super::linear::Linear;
use super::mapping::map;
use super::norm::RmsNorm;
use super::weight::Weight;
use crate::checkpoint::Tensors;
use crate::error::{Error, Result};
use crate::runtime::backend::BackendRef;
use crate::source::Source;

/// Each tensor is mapped by itself, and so leaves memory when its layer is dropped.
#[derive(Clone)]
pub struct WeightStore<'a> {
    pub on: BackendRef,
    tensors: &'a Tensors,
    files: BTreeMap<usize, PathBuf>,
    /// Whole files, where they are mapped: a model with experts has more tensors than a process
    /// may have maps.
    maps: BTreeMap<usize, Arc<Mmap>>,
    pub inspection: Option<&'a Inspection>,
}

impl<'a> WeightStore<'a> {
    /// Downloads what is not yet on disk.
    pub fn fetch(on: BackendRef, source: &Source, tensors: &'a Tensors) -> Result<Self> {
        let in_use =
            (tensors.by_name.values()).map(|info| (info.shard, &tensors.shards[info.shard].file));
        let files = in_use.collect::<BTreeMap<_, _>>().into_iter();
        Ok(Self {
            on,
            tensors,
            files: files
                .map(|(shard, name)| Ok((shard, source.fetch(name)?)))
                .collect::<Result<_>>()?,
            maps: BTreeMap::new(),
            inspection: None,
        })
    }

    /// The same, for a model that stays in memory.
    pub fn resident(&self) -> Result<Self> {
        let maps = (self.files.iter()).map(|(shard, path)| Ok((*shard, map(path, None)?)));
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
        self.tensors.get(name).is_some()
    }

    pub fn weight(&self, name: &str) -> Result<Weight> {
        let changed = || Error::environment(format!("`{name}` changed after it was audited"));
        let info = self.tensors.get(name).ok_or_else(changed)?;
        let (start, end) = (info.bytes.start as usize, info.bytes.end as usize);
        let (map, bytes) = match self.maps.get(&info.shard) {
            Some(whole) => (Arc::clone(whole), start..end),
            None => (
                map(&self.files[&info.shard], Some(&info.bytes))?,
                0..end - start,
            ),
        };
        map.get(bytes.clone()).ok_or_else(changed)?;
        let mut weight = Weight {
            map,
            bytes,
            precision: info.dtype.precision().ok_or_else(changed)?,
            columns: *info.shape.last().ok_or_else(changed)?,
            gauge: None,
        };
        weight.gauge = (self.inspection).and_then(|own| own.examine(name, &info.shape, &weight));
        Ok(weight)
    }

    /// All the values of a small tensor of any rank.
    pub fn floats(&self, name: &str) -> Result<Vec<f32>> {
        let weight = self.weight(name)?;
        let stored = weight.stored();
        Ok((0..stored.height())
            .flat_map(|row| stored.row(row))
            .collect())
    }

    pub fn place(&self, weight: Weight) -> Result<Linear> {
        Ok(Linear {
            on: self.on,
            placed: self.on.place(weight.stored())?,
            bias: None,
            weight,
        })
    }

    /// The layer whose tensors are `name.weight` and perhaps `name.bias`.
    pub fn linear(&self, name: &str, bias: bool) -> Result<Linear> {
        let bias = bias.then(|| self.weight(&format!("{name}.bias"))?.rows(self.on, &[0]));
        Ok(Linear {
            bias: bias.transpose()?,
            ..self.place(self.weight(&format!("{name}.weight"))?)?
        })
    }

    pub fn norm(&self, name: &str, epsilon: f32) -> Result<RmsNorm> {
        let weight = self.weight(name)?;
        Ok(RmsNorm {
            on: self.on,
            scale: weight.rows(self.on, &[0])?,
            gauge: weight.gauge,
            epsilon,
        })
    }
}

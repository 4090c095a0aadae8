//! Loads a checkpoint's weights by name.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::inspection::Inspection;
use super::linear::Linear;
use super::mapping::Mapped;
use super::norm::RmsNorm;
use super::weight::{Packed, Weight};
use crate::checkpoint::format::Formats;
use crate::checkpoint::{Precision, TensorInfo};
use crate::error::{Error, Result};
use crate::runtime::backend::BackendRef;
use crate::source::Source;

/// Each tensor is mapped by itself, and so leaves memory when its layer is dropped.
#[derive(Clone)]
pub struct WeightStore<'a> {
    pub backend: BackendRef,
    formats: Formats<'a>,
    files: BTreeMap<usize, PathBuf>,
    /// Whole files, where they are mapped: a model with experts has more tensors than a process
    /// may have maps.
    maps: BTreeMap<usize, Mapped>,
    pub inspection: Option<&'a Inspection>,
}

impl<'a> WeightStore<'a> {
    /// Downloads what is not yet on disk.
    pub fn fetch(backend: BackendRef, source: &Source, formats: Formats<'a>) -> Result<Self> {
        let tensors = formats.tensors;
        let in_use = tensors
            .by_name
            .values()
            .map(|info| (info.shard, &tensors.shards[info.shard].file));
        let files = in_use.collect::<BTreeMap<_, _>>().into_iter();
        Ok(Self {
            backend,
            formats,
            files: files
                .map(|(shard, name)| Ok((shard, source.fetch(name)?)))
                .collect::<Result<_>>()?,
            maps: BTreeMap::new(),
            inspection: None,
        })
    }

    /// The same, for a model that stays in memory.
    pub fn resident(&self) -> Result<Self> {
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
        self.formats.tensors.get(name).is_some()
    }

    pub fn weight(&self, name: &str) -> Result<Weight> {
        let changed = || Error::environment(format!("`{name}` changed after it was audited"));
        let storage = self.formats.storage(name).map_err(|_| changed())?;
        let mapped = |info: &TensorInfo| {
            let mapped = match self.maps.get(&info.shard) {
                Some(whole) => whole.part(info.bytes.clone()),
                None => Mapped::new(&self.files[&info.shard], info.bytes.clone())?,
            };
            let is_whole = mapped.bytes().len() as u64 == info.size();
            is_whole.then_some(mapped).ok_or_else(changed)
        };
        let shape = &storage.values.shape;
        let (columns, leading) = shape.split_last().ok_or_else(changed)?;
        let rows = 0..leading.iter().product();
        let packed = match storage.scales {
            Some(scales) => Some(Arc::new(Packed {
                scales: mapped(scales.info)?,
                precision: scales.info.dtype.precision().unwrap_or(Precision::E8m0),
                starts: rows.clone().map(|row| scales.grid.start(row)).collect(),
                group: scales.grid.block_columns,
            })),
            None => None,
        };
        let mut weight = Weight {
            values: mapped(storage.values)?,
            precision: storage.precision,
            columns: *columns,
            rows,
            packed,
            gauge: None,
        };
        weight.gauge = self
            .inspection
            .and_then(|own| own.examine(name, shape, &weight));
        Ok(weight)
    }

    /// All the values of a small tensor of any rank.
    pub fn floats(&self, name: &str) -> Result<Vec<f32>> {
        Ok(self.weight(name)?.stored().widen())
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

//! WeightStore, memory-mapped in their stored precision, and the layers that are nothing but weights.

pub mod inspection;

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use candle_core::Tensor;
use memmap2::{Mmap, MmapOptions};
use safetensors::Dtype;

use self::inspection::{Gauge, Inspection};
use super::backend::BackendRef;
use super::backend::cpu::matmul::{Precision, Stored};
use crate::checkpoint::Tensors;
use crate::error::{Error, Result};
use crate::source::Source;

pub fn precision(dtype: Dtype) -> Option<Precision> {
    match dtype {
        Dtype::BF16 => Some(Precision::Bf16),
        Dtype::F16 => Some(Precision::F16),
        Dtype::F32 => Some(Precision::F32),
        _ => None,
    }
}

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
            precision: precision(info.dtype).ok_or_else(changed)?,
            columns: *info.shape.last().ok_or_else(changed)?,
            gauge: None,
        };
        weight.gauge = (self.inspection).and_then(|own| own.examine(name, &info.shape, &weight));
        Ok(weight)
    }

    pub fn place(&self, weight: Weight) -> Result<Linear> {
        Ok(Linear {
            on: self.on,
            placed: self.on.place(&weight)?,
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

/// Maps as much of `bytes` as the file has, or all of it.
fn map(path: &Path, bytes: Option<&Range<u64>>) -> Result<Arc<Mmap>> {
    let map = File::open(path).and_then(|file| {
        let size = file.metadata()?.len();
        let (start, end) = bytes.map_or((0, size), |b| (b.start.min(size), b.end.min(size)));
        let mut options = MmapOptions::new();
        options.offset(start).len((end - start) as usize);
        // SAFETY: the map lies inside the file and is only read, as bytes, for which every value is
        // valid. It relies on the file not being cut or rewritten in place during the run; hub
        // clients and exporters replace a file by renaming, which leaves a map whole.
        #[allow(unsafe_code)]
        unsafe {
            options.map(&file)
        }
    });
    map.map(Arc::new)
        .map_err(|cause| Error::disk("map", path, cause))
}

/// A mapped matrix.
#[derive(Clone)]
pub struct Weight {
    map: Arc<Mmap>,
    bytes: Range<usize>,
    precision: Precision,
    columns: usize,
    gauge: Option<Gauge>,
}

impl Weight {
    pub fn stored(&self) -> Stored<'_> {
        Stored {
            bytes: &self.map[self.bytes.clone()],
            precision: self.precision,
            columns: self.columns,
        }
    }

    pub fn height(&self) -> usize {
        self.stored().height()
    }

    /// As many of these rows as it has.
    pub fn part(&self, first: usize, rows: usize) -> Self {
        let at = |row: usize| self.bytes.start + row.min(self.height()) * self.stored().row_bytes();
        Self {
            bytes: at(first)..at(first + rows),
            ..self.clone()
        }
    }

    /// Looks up embeddings. An id that is only padding in another model takes the last row.
    pub fn rows(&self, on: BackendRef, ids: &[u32]) -> Result<Tensor> {
        let (stored, last) = (self.stored(), self.height() - 1);
        let mut values = Vec::with_capacity(ids.len() * self.columns);
        for id in ids {
            let row =
                &stored.bytes[last.min(*id as usize) * stored.row_bytes()..][..stored.row_bytes()];
            values.extend(
                row.chunks_exact(self.precision.bytes())
                    .map(|v| self.precision.widen(v)),
            );
        }
        Ok(Tensor::from_vec(
            values,
            (ids.len(), self.columns),
            on.device(),
        )?)
    }
}

/// A linear layer.
#[derive(Clone)]
pub struct Linear {
    pub on: BackendRef,
    pub weight: Weight,
    /// The device's own copy.
    #[cfg_attr(not(any(test, feature = "cuda")), expect(dead_code))]
    pub placed: Option<Tensor>,
    bias: Option<Tensor>,
}

impl Linear {
    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        Self::forward_each([self], inputs).map(|[outputs]| outputs)
    }

    /// Layers that read the same inputs are quicker together.
    pub fn forward_each<const N: usize>(
        layers: [&Self; N],
        inputs: &Tensor,
    ) -> Result<[Tensor; N]> {
        let mut products = layers[0].on.multiply(inputs, &layers)?;
        for (product, layer) in products.iter_mut().zip(layers) {
            if let Some(bias) = &layer.bias {
                *product = layer
                    .on
                    .add(product, &bias.broadcast_as(product.shape())?)?;
            }
            if let Some(gauge) = &layer.weight.gauge {
                gauge.note(layer.on, inputs)?;
                gauge.note(layer.on, product)?;
            }
        }
        Ok(products.try_into().expect("each layer gives a product"))
    }
}

#[derive(Clone)]
pub struct RmsNorm {
    on: BackendRef,
    scale: Tensor,
    pub epsilon: f32,
    gauge: Option<Gauge>,
}

impl RmsNorm {
    /// Like this one, but `width` wide and with a scale of 1.
    pub fn unscaled(&self, width: usize) -> Result<Self> {
        Ok(Self {
            scale: Tensor::from_vec(vec![1f32; width], (1, width), self.on.device())?,
            ..self.clone()
        })
    }

    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        if let Some(gauge) = &self.gauge {
            gauge.note(self.on, inputs)?;
        }
        self.on.normalise(inputs, &self.scale, self.epsilon)
    }
}

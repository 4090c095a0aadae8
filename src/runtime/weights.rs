//! Weights, memory-mapped in their stored precision, and the layers that are nothing but weights.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use candle_core::{Device, Tensor};
use memmap2::Mmap;
use safetensors::Dtype;

use super::kernels::attention::dot;
use super::kernels::matmul::{Kernel, Matrix, Precision};
use super::map_values;
use crate::checkpoint::Tensors;
use crate::error::{Error, Result};
use crate::finding::Side;
use crate::source::Source;

pub fn precision(dtype: Dtype) -> Option<Precision> {
    match dtype {
        Dtype::BF16 => Some(Precision::Bf16),
        Dtype::F16 => Some(Precision::F16),
        Dtype::F32 => Some(Precision::F32),
        _ => None,
    }
}

/// Weights are used where they lie, so each has to lie in order.
pub fn require_contiguous(side: Side, tensors: &Tensors) -> std::result::Result<(), String> {
    match tensors.by_name.iter().find(|(_, info)| info.is_scattered()) {
        Some((name, _)) => Err(format!(
            "the {side}'s `{name}` was saved as a view that is not contiguous"
        )),
        None => Ok(()),
    }
}

pub struct Weights<'a> {
    tensors: &'a Tensors,
    shards: Vec<Arc<Mmap>>,
}

impl<'a> Weights<'a> {
    /// Downloads what is not yet on disk, and maps it.
    pub fn open(source: &Source, tensors: &'a Tensors) -> Result<Self> {
        let map = |name: &String| {
            let path = source.fetch(name)?;
            let file = File::open(&path).map_err(|cause| Error::disk("read", &path, cause))?;
            // SAFETY: the map is only read, as bytes, for which every value is valid. It relies on
            // the file not being cut or rewritten in place during the run; hub clients and
            // exporters replace a file by renaming, which leaves a map whole.
            #[allow(unsafe_code)]
            let map = unsafe { Mmap::map(&file) };
            map.map(Arc::new).map_err(|e| Error::disk("map", &path, e))
        };
        let shards = tensors.files().iter().map(map).collect::<Result<_>>()?;
        Ok(Self { tensors, shards })
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.get(name).is_some()
    }

    pub fn table(&self, name: &str) -> Result<Table> {
        let table = self.tensors.get(name).and_then(|info| {
            let map = Arc::clone(&self.shards[info.shard]);
            let bytes = info.bytes.start as usize..info.bytes.end as usize;
            map.get(bytes.clone())?;
            Some(Table {
                map,
                bytes,
                precision: precision(info.dtype)?,
                columns: *info.shape.last()?,
            })
        });
        table.ok_or_else(|| Error::environment(format!("`{name}` changed after it was audited")))
    }

    /// The layer whose tensors are `name.weight` and perhaps `name.bias`.
    pub fn linear(&self, name: &str, bias: bool) -> Result<Linear> {
        let bias = bias.then(|| self.table(&format!("{name}.bias"))?.rows(&[0]));
        Ok(Linear {
            weight: self.table(&format!("{name}.weight"))?,
            bias: bias.transpose()?,
        })
    }

    pub fn norm(&self, name: &str, epsilon: f32) -> Result<RmsNorm> {
        let scale = self.table(name)?.row(0).collect();
        Ok(RmsNorm { scale, epsilon })
    }
}

/// A mapped matrix.
#[derive(Clone)]
pub struct Table {
    map: Arc<Mmap>,
    bytes: Range<usize>,
    precision: Precision,
    columns: usize,
}

impl Table {
    fn matrix(&self) -> Matrix<'_> {
        Matrix {
            bytes: &self.map[self.bytes.clone()],
            precision: self.precision,
            columns: self.columns,
        }
    }

    pub fn height(&self) -> usize {
        self.bytes.len() / self.matrix().row_bytes()
    }

    /// The same without its last rows.
    pub fn cut_to(mut self, height: usize) -> Self {
        self.bytes.end = self.bytes.start + height.min(self.height()) * self.matrix().row_bytes();
        self
    }

    fn row(&self, index: usize) -> impl Iterator<Item = f32> {
        let matrix = self.matrix();
        let stored = &matrix.bytes[index * matrix.row_bytes()..][..matrix.row_bytes()];
        (stored.chunks_exact(self.precision.bytes())).map(|value| self.precision.widen(value))
    }

    /// Looks up embeddings. An id that is only padding in another model takes the last row.
    pub fn rows(&self, ids: &[u32]) -> Result<Tensor> {
        let last = self.height() - 1;
        let values = ids.iter().flat_map(|id| self.row(last.min(*id as usize)));
        let shape = (ids.len(), self.columns);
        Ok(Tensor::from_vec(values.collect(), shape, &Device::Cpu)?)
    }

    /// `inputs` times the transpose of this matrix.
    pub fn apply(&self, inputs: &Tensor) -> Result<Tensor> {
        let kernel = Kernel::best();
        map_values(inputs, self.columns, |x| kernel.multiply(x, self.matrix()))
    }
}

#[derive(Clone)]
pub struct Linear {
    weight: Table,
    bias: Option<Tensor>,
}

impl Linear {
    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        let outputs = self.weight.apply(inputs)?;
        match &self.bias {
            Some(bias) => Ok(outputs.broadcast_add(bias)?),
            None => Ok(outputs),
        }
    }
}

#[derive(Clone)]
pub struct RmsNorm {
    scale: Vec<f32>,
    epsilon: f32,
}

impl RmsNorm {
    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        let width = self.scale.len();
        map_values(inputs, width, |values| {
            let mut normed = Vec::with_capacity(values.len());
            for row in values.chunks_exact(width) {
                let factor = (dot(row, row) / width as f32 + self.epsilon).sqrt().recip();
                normed.extend(row.iter().zip(&self.scale).map(|(x, s)| x * factor * s));
            }
            normed
        })
    }
}

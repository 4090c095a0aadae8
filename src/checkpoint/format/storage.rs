//! What a format says of a weight: where its values and scales lie, or why it cannot be read.

use super::grid::Grid;
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::checkpoint::tensors::TensorInfo;
use crate::finding::Code;

#[derive(Clone, Copy)]
pub struct Storage<'a> {
    /// Floats or codes, by output row.
    pub values: &'a TensorInfo,
    pub precision: Precision,
    /// Present if the values are codes.
    pub scales: Option<ScaleTensor<'a>>,
}

#[derive(Clone, Copy)]
pub struct ScaleTensor<'a> {
    pub info: &'a TensorInfo,
    pub grid: Grid,
}

pub struct Obstacle {
    /// It follows "the model has".
    pub cause: String,
    /// The code and the tensor, if the checkpoint is at fault and not merely beyond the formats.
    pub fault: Option<(Code, String)>,
}

impl Storage<'_> {
    /// In the files.
    pub fn bytes(&self) -> u64 {
        let scales = self.scales.map_or(0, |scales| scales.info.size());
        self.values.size() + scales
    }
}

impl ScaleTensor<'_> {
    /// The bytes of one scale.
    pub fn stride(&self) -> usize {
        self.info.dtype.precision().map_or(1, Precision::bytes)
    }

    pub fn decode(&self, bytes: &[u8]) -> Vec<f32> {
        let value = |stored: &[u8]| match self.info.dtype.precision() {
            Some(precision) => precision.widen(stored),
            None if stored[0] == u8::MAX => f32::NAN,
            None => (f32::from(stored[0]) - 127.0).exp2(),
        };
        bytes.chunks_exact(self.stride()).map(value).collect()
    }

    pub fn can_decode(dtype: Dtype) -> bool {
        matches!(
            dtype,
            Dtype::F32 | Dtype::BF16 | Dtype::F16 | Dtype::F8_E8M0
        )
    }
}

impl Obstacle {
    pub fn unsupported(cause: String) -> Self {
        Self { cause, fault: None }
    }

    pub fn fault(code: Code, tensor: &str, cause: String) -> Self {
        Self {
            cause,
            fault: Some((code, tensor.to_owned())),
        }
    }
}

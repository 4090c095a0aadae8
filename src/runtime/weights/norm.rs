//! An RMS norm.

use candle_core::Tensor;

use super::gauge::Gauge;
use crate::error::Result;
use crate::runtime::backend::BackendRef;

#[derive(Clone)]
pub struct RmsNorm {
    pub(super) on: BackendRef,
    pub(super) scale: Tensor,
    pub epsilon: f32,
    pub(super) gauge: Option<Gauge>,
}

impl RmsNorm {
    /// Like this one, but for `size` values and with a scale of 1.
    pub fn unscaled(&self, size: usize) -> Result<Self> {
        Ok(Self {
            scale: Tensor::from_vec(vec![1f32; size], (1, size), self.on.device())?,
            ..self.clone()
        })
    }

    /// Adds `offset` to the scale: a zero-centred norm stores its scale less 1.
    pub fn plus(self, offset: f32) -> Result<Self> {
        Ok(Self {
            scale: (&self.scale + f64::from(offset))?,
            ..self
        })
    }

    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        if let Some(gauge) = &self.gauge {
            gauge.note(self.on.peak(inputs)?);
        }
        self.on.normalise(inputs, &self.scale, self.epsilon)
    }
}

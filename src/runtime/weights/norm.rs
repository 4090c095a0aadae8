//! An RMS norm.

use candle_core::Tensor;

use super::gauge::Gauge;
use crate::error::Result;
use crate::runtime::backend::BackendRef;

#[derive(Clone)]
pub struct RmsNorm {
    pub(super) backend: BackendRef,
    pub(super) scale: Tensor,
    pub epsilon: f32,
    pub(super) gauge: Option<Gauge>,
}

impl RmsNorm {
    /// Like this one, but for `size` values and with a scale of 1.
    pub fn unscaled(&self, size: usize) -> Result<Self> {
        Ok(Self {
            scale: Tensor::from_vec(vec![1f32; size], (1, size), self.backend.device())?,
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

    pub fn mean_scale(&self) -> Result<f32> {
        Ok(self.scale.mean_all()?.to_scalar()?)
    }

    /// With the sign of each value of the scale drawn at random.
    pub fn with_random_signs(&self, rng: &mut fastrand::Rng) -> Result<Self> {
        let signs = (0..self.scale.elem_count()).map(|_| if rng.bool() { 1f32 } else { -1.0 });
        let signs = Tensor::from_iter(signs, self.scale.device())?.reshape(self.scale.shape())?;
        Ok(Self {
            scale: (&self.scale * signs)?,
            ..self.clone()
        })
    }

    /// Norms each of so many equal stretches of a row by itself.
    pub fn forward_in_groups(&self, inputs: &Tensor, groups: usize) -> Result<Tensor> {
        let unscaled = self.unscaled(self.scale.elem_count() / groups)?;
        Ok(unscaled.forward(inputs)?.broadcast_mul(&self.scale)?)
    }

    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        if let Some(gauge) = &self.gauge {
            gauge.note(self.backend.peak(inputs)?);
        }
        self.backend.normalise(inputs, &self.scale, self.epsilon)
    }
}

//! An RMS norm.

use super::gauge::Gauge;
use crate::error::Result;
use crate::runtime::backend::{BackendRef, Buffer, Unary};

#[derive(Clone)]
pub struct RmsNorm {
    pub(super) backend: BackendRef,
    pub(super) scale: Buffer,
    pub epsilon: f32,
    pub(super) gauge: Option<Gauge>,
}

impl RmsNorm {
    /// Like this one, but for `size` values and with a scale of 1.
    pub fn unscaled(&self, size: usize) -> Result<Self> {
        Ok(Self {
            scale: Buffer::row(self.backend, vec![1.0; size])?,
            ..self.clone()
        })
    }

    /// Adds `offset` to the scale: a zero-centred norm stores its scale less 1.
    pub fn plus(self, offset: f32) -> Result<Self> {
        Ok(Self {
            scale: self.scale.map(Unary::Affine { scale: 1.0, offset })?,
            ..self
        })
    }

    pub fn mean_scale(&self) -> Result<f32> {
        Ok(self.scale.to_vec()?.iter().sum::<f32>() / self.scale.columns() as f32)
    }

    /// With the sign of each value of the scale drawn at random.
    pub fn with_random_signs(&self, rng: &mut fastrand::Rng) -> Result<Self> {
        let signs = (0..self.scale.columns()).map(|_| if rng.bool() { 1f32 } else { -1.0 });
        Ok(Self {
            scale: self
                .scale
                .times(&Buffer::row(self.backend, signs.collect())?)?,
            ..self.clone()
        })
    }

    /// Norms each of so many equal stretches of a row by itself.
    pub fn forward_in_groups(&self, inputs: &Buffer, groups: usize) -> Result<Buffer> {
        let unscaled = self.unscaled(self.scale.columns() / groups)?;
        unscaled.forward(inputs)?.times(&self.scale)
    }

    pub fn forward(&self, inputs: &Buffer) -> Result<Buffer> {
        if let Some(gauge) = &self.gauge {
            gauge.note(self.backend.peak(inputs)?);
        }
        self.backend.normalise(inputs, &self.scale, self.epsilon)
    }
}

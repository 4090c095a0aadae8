//! EAGLE3 projects several of the target's layers to one hidden state, and its first layer's
//! attention reads that beside the embedding.

use crate::checkpoint::spec::TapsSpec;
use crate::checkpoint::{Norm, TapHead};
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::layers::norm;
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

#[derive(Clone)]
pub struct Eagle3 {
    pub norm_before_fc: Option<RmsNorm>,
    pub tap_norms: Vec<RmsNorm>,
    pub fc: Linear,
    pub hidden_norm: RmsNorm,
    pub norm_before_residual: bool,
}

impl Eagle3 {
    pub fn load(
        weights: &WeightStore,
        spec: &TapsSpec,
        head: &TapHead,
        fc: Linear,
    ) -> Result<Self> {
        let norm = |own| norm(weights, own);
        Ok(Self {
            norm_before_fc: spec.norm_before_fc.as_ref().map(norm).transpose()?,
            tap_norms: spec.tap_norms.iter().map(norm).collect::<Result<_>>()?,
            fc,
            hidden_norm: norm(&spec.hidden_norm)?,
            norm_before_residual: head.switch(Norm::BeforeResidual).is_some(),
        })
    }

    pub fn project(&self, taps: &Buffer) -> Result<Buffer> {
        let mut taps = match &self.norm_before_fc {
            Some(norm) => norm.forward(taps)?,
            None => taps.clone(),
        };
        if !self.tap_norms.is_empty() {
            let each = taps
                .split(self.tap_norms.len())?
                .into_iter()
                .zip(&self.tap_norms);
            let normed = each.map(|(tap, norm)| norm.forward(&tap));
            taps = Buffer::join_columns(&normed.collect::<Result<Vec<_>>>()?)?;
        }
        self.fc.forward(&taps)
    }
}

//! Experts and an MLP that each read the residual through a norm, and have another after them.

use super::mlp::Mlp;
use super::modules::norm;
use super::moe::Moe;
use crate::checkpoint::spec::{BesideMlp, MoeSpec, NormSpec};
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::weights::{RmsNorm, WeightStore};

#[derive(Clone)]
pub struct MoeBesideMlp {
    moe: Moe,
    expert_norms: [RmsNorm; 2],
    router_norm: RmsNorm,
    expert_scales: Vec<f32>,
    mlp: Mlp,
    mlp_norms: [RmsNorm; 2],
}

impl MoeBesideMlp {
    pub fn load(weights: &WeightStore, moe: &MoeSpec, spec: &BesideMlp) -> Result<Self> {
        let both = |[before, after]: &[NormSpec; 2]| -> Result<_> {
            Ok([norm(weights, before)?, norm(weights, after)?])
        };
        Ok(Self {
            moe: Moe::load(weights, moe)?,
            expert_norms: both(&spec.expert_norms)?,
            router_norm: norm(weights, &spec.router_norm)?,
            expert_scales: weights.floats(&spec.expert_scales.name)?,
            mlp: Mlp::load(weights, &spec.mlp)?,
            mlp_norms: both(&spec.mlp_norms)?,
        })
    }

    pub fn norms_mut(&mut self) -> impl Iterator<Item = &mut RmsNorm> {
        let around = self.expert_norms.iter_mut().chain(&mut self.mlp_norms);
        around.chain([&mut self.router_norm])
    }

    pub fn forward(&self, residual: &Buffer) -> Result<Buffer> {
        let normed = self.router_norm.forward(residual)?;
        let of_unit_length = normed.scaled((residual.columns() as f32).sqrt().recip())?;
        let mut routes = self.moe.router.forward(&of_unit_length, &[])?;
        for (expert, weight) in routes.iter_mut().flatten() {
            *weight *= self.expert_scales[*expert];
        }
        let [before, after] = &self.expert_norms;
        let routed = after.forward(
            &self
                .moe
                .forward_routed(&before.forward(residual)?, &routes)?,
        )?;

        let [before, after] = &self.mlp_norms;
        let dense = |rows: &Buffer| after.forward(&self.mlp.forward(&before.forward(rows)?)?);
        residual.map_chunks(dense)?.plus(&routed)
    }
}

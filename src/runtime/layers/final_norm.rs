//! From the last residual to what an output head reads.

use super::hyper_connection::HyperConnection;
use super::modules::norm;
use crate::checkpoint::spec::ModelSpec;
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::weights::{RmsNorm, WeightStore};

#[derive(Clone)]
pub struct FinalNorm {
    hyper_head: Option<HyperConnection>,
    pub norm: RmsNorm,
}

impl FinalNorm {
    /// Absent for a head that has none.
    pub fn load(weights: &WeightStore, spec: &ModelSpec) -> Result<Option<Self>> {
        let load = |own| {
            Ok(Self {
                hyper_head: HyperConnection::load(weights, &spec.hyper_head)?,
                norm: norm(weights, own)?,
            })
        };
        spec.norm.as_ref().map(load).transpose()
    }

    pub fn forward(&self, residual: &Buffer) -> Result<Buffer> {
        match &self.hyper_head {
            Some(head) => self.norm.forward(&head.collapse(residual)?),
            None => self.norm.forward(residual),
        }
    }
}

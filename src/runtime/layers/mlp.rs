//! A gated feed-forward network, alone or as an expert.

use candle_core::Tensor;

use super::modules::linears;
use crate::checkpoint::spec::{Activation, MlpSpec};
use crate::error::Result;
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub struct Mlp {
    pub gate: Linear,
    pub up: Linear,
    pub down: Linear,
    pub activation: Activation,
}

impl Mlp {
    pub fn load(weights: &WeightStore, spec: &MlpSpec) -> Result<Self> {
        let [gate, up, down] = linears(weights, &spec.linears())?;
        Ok(Self {
            gate,
            up,
            down,
            activation: spec.activation,
        })
    }

    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        let [gate, up] = Linear::forward_each([&self.gate, &self.up], inputs)?;
        self.down
            .forward(&self.down.backend.glu(self.activation, &gate, &up)?)
    }
}

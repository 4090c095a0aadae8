//! A feed-forward network, alone or as an expert.

use super::modules::linear;
use crate::checkpoint::spec::{Activation, MlpSpec};
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub struct Mlp {
    /// The gate and up projections, apart or as one, or the up projection alone; and then the down projection.
    pub linears: Vec<Linear>,
    pub activation: Activation,
    /// Whether the outputs of gate and up projections that are one alternate.
    pub is_interleaved: bool,
}

impl Mlp {
    pub fn load(weights: &WeightStore, spec: &MlpSpec) -> Result<Self> {
        let linears = spec.linears().into_iter().map(|own| linear(weights, &own));
        Ok(Self {
            linears: linears.collect::<Result<_>>()?,
            activation: spec.activation,
            is_interleaved: false,
        })
    }

    pub fn forward(&self, inputs: &Buffer) -> Result<Buffer> {
        let (down, [gate, up]) = match &self.linears[..] {
            [gate, up, down] => (down, Linear::forward_each([gate, up], inputs)?),
            [both, down] => (down, self.split(both.forward(inputs)?)?),
            _ => unreachable!("an MLP has two or three projections"),
        };
        down.forward(&gate.glu(self.activation, &up)?)
    }

    /// The gate's outputs and the up projection's.
    fn split(&self, both: Buffer) -> Result<[Buffer; 2]> {
        if self.activation == Activation::SquaredRelu {
            return Ok([both.clone(), both]);
        }
        let size = both.columns() / 2;
        let side = |side: usize| {
            if !self.is_interleaved {
                return both.narrow_columns(side * size, size);
            }
            both.pick_columns(&Vec::from_iter((side as u32..).step_by(2).take(size)))
        };
        Ok([side(0)?, side(1)?])
    }
}

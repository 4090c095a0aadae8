//! A feed-forward network, alone or as an expert.

use candle_core::{D, Tensor};

use super::modules::linear;
use crate::checkpoint::spec::{Activation, MlpSpec};
use crate::error::Result;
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

    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        let (down, [gate, up]) = match &self.linears[..] {
            [gate, up, down] => (down, Linear::forward_each([gate, up], inputs)?),
            [both, down] => (down, self.split(both.forward(inputs)?)?),
            _ => unreachable!("an MLP has two or three projections"),
        };
        down.forward(&down.backend.glu(self.activation, &gate, &up)?)
    }

    /// The gate's outputs and the up projection's.
    fn split(&self, both: Tensor) -> Result<[Tensor; 2]> {
        if self.activation == Activation::SquaredRelu {
            return Ok([both.clone(), both]);
        }
        let rows = both.dim(0)?;
        let (pairs, axis) = if self.is_interleaved {
            (both.reshape((rows, (), 2))?, D::Minus1)
        } else {
            (both.reshape((rows, 2, ()))?, D::Minus2)
        };
        let side = |side| pairs.narrow(axis, side, 1)?.reshape((rows, ()));
        Ok([side(0)?, side(1)?])
    }
}

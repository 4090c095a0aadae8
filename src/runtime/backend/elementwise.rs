//! The operations that give each value from those in the same place.

use crate::checkpoint::spec::Activation;

#[derive(Clone, Copy, Debug)]
pub enum Unary {
    Affine {
        scale: f32,
        offset: f32,
    },
    Sigmoid,
    /// Squashes by `tanh` to lie within this.
    SoftCap(f32),
    Relu,
}

#[derive(Clone, Copy, Debug)]
pub enum Binary {
    Add,
    Multiply,
    /// The sigmoid of the first, times the second.
    SigmoidGate,
    /// The first is the gate.
    Glu(Activation),
}

pub fn sigmoid(x: f32) -> f32 {
    (1.0 + (-x).exp()).recip()
}

pub fn softplus(x: f32) -> f32 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

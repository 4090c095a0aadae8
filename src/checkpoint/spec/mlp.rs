//! A gated feed-forward network, alone or as an expert.

use super::tensor::{Axis, Expected, LinearSpec};

#[derive(Clone, Debug)]
pub struct MlpSpec {
    /// What the names of its tensors begin with.
    pub prefix: String,
    pub hidden: Axis,
    pub intermediate: Axis,
    pub bias: bool,
    pub activation: Activation,
    /// Of the gate, up and down projections.
    pub modules: [&'static str; 3],
}

/// How the gate's outputs and the up projection's become the down projection's inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    Silu,
    GeluTanh,
    /// The gate is clamped from above, and the up projection on both sides.
    ClampedSilu {
        limit: f32,
    },
    /// gpt-oss's: clamped in the same way, with a steeper sigmoid, and 1 added to the up projection.
    SwigluOai {
        alpha: f32,
        limit: f32,
    },
}

impl MlpSpec {
    pub fn swiglu(prefix: String, hidden: Axis, intermediate: Axis) -> Self {
        Self {
            prefix,
            hidden,
            intermediate,
            bias: false,
            activation: Activation::Silu,
            modules: ["gate_proj", "up_proj", "down_proj"],
        }
    }

    /// The gate, up and down projections.
    pub fn linears(&self) -> [LinearSpec; 3] {
        let linear = |name, outputs, inputs| {
            LinearSpec::new(format!("{}{name}", self.prefix), outputs, inputs).with_bias(self.bias)
        };
        let [gate, up, down] = self.modules;
        [
            linear(gate, self.intermediate, self.hidden),
            linear(up, self.intermediate, self.hidden),
            linear(down, self.hidden, self.intermediate),
        ]
    }

    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        for linear in self.linears() {
            linear.list(tensors);
        }
    }
}

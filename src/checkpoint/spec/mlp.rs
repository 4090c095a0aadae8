//! A feed-forward network, alone or as an expert.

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
    /// There is no gate projection, and the up projection's outputs are their own gate.
    SquaredRelu,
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

    pub fn is_gated(&self) -> bool {
        self.activation != Activation::SquaredRelu
    }

    /// The gate projection if there is one, and the up and down projections.
    pub fn linears(&self) -> Vec<LinearSpec> {
        let linear = |name, outputs, inputs| {
            LinearSpec::new(format!("{}{name}", self.prefix), outputs, inputs).with_bias(self.bias)
        };
        let [gate, up, down] = self.modules;
        let gate = self
            .is_gated()
            .then(|| linear(gate, self.intermediate, self.hidden));
        let others = [
            linear(up, self.intermediate, self.hidden),
            linear(down, self.hidden, self.intermediate),
        ];
        gate.into_iter().chain(others).collect()
    }

    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        for linear in self.linears() {
            linear.list(tensors);
        }
    }
}

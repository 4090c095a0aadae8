//! A mixture's routed experts, and where each one's weights lie.

use std::ops::Range;

use super::mlp::MlpSpec;
use super::tensor::{Axis, Expected, LinearSpec};

#[derive(Clone, Debug)]
pub struct ExpertsSpec {
    pub count: Axis,
    /// What every expert is like, with the prefix that they share.
    pub mlp: MlpSpec,
    /// Absent where they are stored one by one.
    pub fused: Option<Fused>,
}

/// One tensor has the gate and up projections of all the experts, and another the down projections.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fused {
    /// Whether the gate's outputs alternate with the up projection's, and do not come before them.
    pub is_interleaved: bool,
    /// Whether an expert's matrix, in floating point, has a row for each input.
    pub is_by_input: bool,
}

/// Where one projection of one expert lies.
#[derive(Clone, Debug)]
pub struct ExpertLinear {
    pub weight: String,
    /// Its rows, by output, where the tensor has other experts' too.
    pub rows: Option<Range<usize>>,
    /// A tensor, and the row of it.
    pub bias: Option<(String, usize)>,
}

impl ExpertsSpec {
    /// The projections that read an expert's input, and then its down projection.
    pub fn linears(&self, expert: usize) -> Vec<ExpertLinear> {
        if self.fused.is_none() {
            let whole = |linear: LinearSpec| ExpertLinear {
                weight: linear.weight().name,
                rows: None,
                bias: linear.bias().map(|bias| (bias, 0)),
            };
            return self.one(expert).linears().into_iter().map(whole).collect();
        }
        let part = |linear: LinearSpec| ExpertLinear {
            rows: Some(expert * linear.outputs.size..(expert + 1) * linear.outputs.size),
            bias: fused_bias(&linear).map(|bias| (bias, expert)),
            weight: linear.module,
        };
        self.fused_linears().map(part).into()
    }

    fn one(&self, expert: usize) -> MlpSpec {
        MlpSpec {
            prefix: format!("{}{expert}.", self.mlp.prefix),
            ..self.mlp.clone()
        }
    }

    /// A fused tensor has its module's name, with no `.weight`.
    fn fused_linears(&self) -> [LinearSpec; 2] {
        let mlp = &self.mlp;
        let linear = |name, outputs, inputs| {
            LinearSpec::new(format!("{}{name}", mlp.prefix), outputs, inputs).with_bias(mlp.bias)
        };
        let first = if mlp.is_gated() {
            linear("gate_up_proj", mlp.intermediate.times(2), mlp.hidden)
        } else {
            linear("up_proj", mlp.intermediate, mlp.hidden)
        };
        [first, linear("down_proj", mlp.hidden, mlp.intermediate)]
    }

    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        let Some(fused) = self.fused else {
            return (0..self.count.size).for_each(|expert| self.one(expert).list(tensors));
        };
        for linear in self.fused_linears() {
            let mut axes = [self.count, linear.outputs, linear.inputs];
            let bias = fused_bias(&linear).map(|name| Expected::new(name, &axes[..2]));
            if fused.is_by_input {
                axes.swap(1, 2);
            }
            tensors.push(Expected {
                is_by_input: fused.is_by_input,
                ..Expected::new(linear.module, &axes)
            });
            tensors.extend(bias.map(Expected::allowing_zeros));
        }
    }
}

fn fused_bias(linear: &LinearSpec) -> Option<String> {
    linear.bias.then(|| format!("{}_bias", linear.module))
}

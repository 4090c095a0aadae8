//! A mixture of experts.

use candle_core::Tensor;
use candle_nn::ops::sigmoid;

use super::mlp::Mlp;
use super::modules::linear;
use super::router::Router;
use crate::checkpoint::spec::{ExpertsSpec, MoeSpec};
use crate::error::Result;
use crate::runtime::rows::{self, CHUNK_ROWS};
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub struct Moe {
    router: Router,
    experts: Vec<Mlp>,
    shared_expert: Option<Mlp>,
    shared_expert_gate: Option<Linear>,
}

impl Moe {
    pub fn load(weights: &WeightStore, spec: &MoeSpec) -> Result<Self> {
        let shared_expert = spec
            .shared_expert
            .as_ref()
            .map(|mlp| Mlp::load(weights, mlp));
        let shared_expert_gate = spec
            .shared_expert_gate
            .as_ref()
            .map(|gate| linear(weights, gate));
        Ok(Self {
            router: Router::load(weights, spec)?,
            experts: load_experts(weights, &spec.experts)?,
            shared_expert: shared_expert.transpose()?,
            shared_expert_gate: shared_expert_gate.transpose()?,
        })
    }

    /// Routes all the rows first, so that each chosen expert is read once. A row's experts are
    /// added in the order of their numbers, which other rows cannot change.
    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        let (count, hidden) = inputs.dims2()?;
        let mut routed = vec![Vec::new(); self.experts.len()];
        for (row, routes) in self.router.forward(inputs)?.into_iter().enumerate() {
            for (expert, weight) in routes {
                routed[expert].push((row, weight));
            }
        }

        let mut sums = vec![0.0; count * hidden];
        for (expert, routed) in self.experts.iter().zip(&routed) {
            for routed in routed.chunks(CHUNK_ROWS) {
                let own: Vec<usize> = routed.iter().map(|(row, _)| *row).collect();
                let outputs = expert
                    .forward(&rows::pick(inputs, &own)?)?
                    .to_vec2::<f32>()?;
                for ((row, weight), output) in routed.iter().zip(outputs) {
                    for (sum, value) in sums[row * hidden..].iter_mut().zip(output) {
                        *sum += weight * value;
                    }
                }
            }
        }
        let sums = Tensor::from_vec(sums, (count, hidden), inputs.device())?;

        let Some(shared_expert) = &self.shared_expert else {
            return Ok(sums);
        };
        let mut shared = rows::map_chunks(inputs, |inputs| shared_expert.forward(inputs))?;
        if let Some(gate) = &self.shared_expert_gate {
            shared = shared.broadcast_mul(&sigmoid(&gate.forward(inputs)?)?)?;
        }
        Ok((sums + shared)?)
    }
}

fn load_experts(weights: &WeightStore, spec: &ExpertsSpec) -> Result<Vec<Mlp>> {
    if !spec.is_fused {
        return spec.each().map(|mlp| Mlp::load(weights, &mlp)).collect();
    }
    let [gate_up, down] = spec.fused();
    let gate_up = weights.weight(&gate_up.name)?;
    let down = weights.weight(&down.name)?;
    let intermediate = spec.mlp.intermediate.size;
    let hidden = spec.mlp.hidden.size;
    let expert = |expert: usize| {
        Ok(Mlp {
            gate: weights.place(gate_up.part(2 * expert * intermediate, intermediate))?,
            up: weights.place(gate_up.part((2 * expert + 1) * intermediate, intermediate))?,
            down: weights.place(down.part(expert * hidden, hidden))?,
            activation: spec.mlp.activation,
        })
    };
    (0..spec.count.size).map(expert).collect()
}

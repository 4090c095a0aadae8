//! A mixture of experts.

use candle_core::Tensor;
use candle_nn::ops::sigmoid;

use super::experts::Experts;
use super::mlp::Mlp;
use super::modules::{linear, linears};
use super::router::{Route, Router};
use crate::checkpoint::spec::MoeSpec;
use crate::error::Result;
use crate::runtime::rows;
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub struct Moe {
    pub(super) router: Router,
    weights_inputs: bool,
    experts: Experts,
    latent: Option<[Linear; 2]>,
    shared_expert: Option<Mlp>,
    shared_expert_gate: Option<Linear>,
}

impl Moe {
    pub fn load(weights: &WeightStore, spec: &MoeSpec) -> Result<Self> {
        let latent = spec.latent.as_ref().map(|both| linears(weights, both));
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
            weights_inputs: spec.weights_inputs,
            experts: Experts::load(weights, &spec.experts)?,
            latent: latent.transpose()?,
            shared_expert: shared_expert.transpose()?,
            shared_expert_gate: shared_expert_gate.transpose()?,
        })
    }

    pub fn forward(&self, inputs: &Tensor, tokens: &[u32]) -> Result<Tensor> {
        self.forward_routed(inputs, &self.router.forward(inputs, tokens)?)
    }

    /// `routes` has those of each row.
    pub fn forward_routed(&self, inputs: &Tensor, routes: &[Vec<Route>]) -> Result<Tensor> {
        let sums = match &self.latent {
            Some([into, out]) => {
                out.forward(&self.experts.forward(&into.forward(inputs)?, routes)?)?
            }
            None if self.weights_inputs => self.on_weighted_inputs(inputs, routes)?,
            None => self.experts.forward(inputs, routes)?,
        };
        let Some(shared_expert) = &self.shared_expert else {
            return Ok(sums);
        };
        let mut shared = rows::map_chunks(inputs, |inputs| shared_expert.forward(inputs))?;
        if let Some(gate) = &self.shared_expert_gate {
            shared = shared.broadcast_mul(&sigmoid(&gate.forward(inputs)?)?)?;
        }
        Ok((sums + shared)?)
    }

    /// Each route gets a row of its own.
    fn on_weighted_inputs(&self, inputs: &Tensor, routes: &[Vec<Route>]) -> Result<Tensor> {
        let (count, hidden) = inputs.dims2()?;
        let weights = routes.iter().flatten().map(|(_, weight)| *weight);
        let weights = Tensor::from_iter(weights, inputs.device())?.reshape((count, (), 1))?;
        let weighted = inputs.unsqueeze(1)?.broadcast_mul(&weights)?;
        let alone = |(expert, _): &Route| vec![(*expert, 1.0)];
        let routes = Vec::from_iter(routes.iter().flatten().map(alone));
        let outputs = self
            .experts
            .forward(&weighted.reshape(((), hidden))?, &routes)?;
        Ok(outputs.reshape(weighted.shape())?.sum(1)?)
    }
}

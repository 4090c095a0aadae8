//! A mixture of experts.

use super::experts::Experts;
use super::mlp::Mlp;
use super::modules::{linear, linears};
use super::router::{Route, Router};
use crate::checkpoint::spec::MoeSpec;
use crate::error::Result;
use crate::runtime::backend::{Buffer, Unary};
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

    pub fn forward(&self, inputs: &Buffer, tokens: &[u32]) -> Result<Buffer> {
        self.forward_routed(inputs, &self.router.forward(inputs, tokens)?)
    }

    /// `routes` has those of each row.
    pub fn forward_routed(&self, inputs: &Buffer, routes: &[Vec<Route>]) -> Result<Buffer> {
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
        let mut shared = inputs.map_chunks(|inputs| shared_expert.forward(inputs))?;
        if let Some(gate) = &self.shared_expert_gate {
            shared = shared.mix(1, &gate.forward(inputs)?.map(Unary::Sigmoid)?)?;
        }
        sums.plus(&shared)
    }

    /// Each route gets a row of its own.
    fn on_weighted_inputs(&self, inputs: &Buffer, routes: &[Vec<Route>]) -> Result<Buffer> {
        let [count, hidden] = inputs.shape();
        let (device, active) = (inputs.device(), routes[0].len());
        let weights = routes.iter().flatten().map(|(_, weight)| *weight);
        let weighted = inputs.mix(1, &Buffer::new(device, [count, active], weights.collect())?)?;
        let alone = |(expert, _): &Route| vec![(*expert, 1.0)];
        let routes = Vec::from_iter(routes.iter().flatten().map(alone));
        let outputs = self.experts.forward(&weighted.reshape(hidden)?, &routes)?;
        let ones = Buffer::row(device, vec![1.0; active])?;
        outputs.reshape(active * hidden)?.mix(active, &ones)
    }
}

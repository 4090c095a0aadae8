//! A mixture of experts.

use super::experts::ExpertsSpec;
use super::mlp::MlpSpec;
use super::tensor::{Expected, LinearSpec, NormSpec};

#[derive(Clone, Debug)]
pub struct MoeSpec {
    pub router: LinearSpec,
    /// Added to the experts' scores to choose among them, and not to weight them.
    pub correction_bias: Option<Expected>,
    /// For each token, the experts that it always goes through. The router only weights them.
    pub experts_by_token: Option<Expected>,
    pub routing: Routing,
    /// Whether a route's weight multiplies its expert's input, and not its output.
    pub weights_inputs: bool,
    pub experts: ExpertsSpec,
    /// Into the smaller size in which the routed experts work, and out of it.
    pub latent: Option<[LinearSpec; 2]>,
    /// Every token goes through it.
    pub shared_expert: Option<MlpSpec>,
    pub shared_expert_gate: Option<LinearSpec>,
    pub beside: Option<BesideMlp>,
}

/// Gemma 4's experts lie beside a whole MLP. They, it and the router each norm the residual.
#[derive(Clone, Debug)]
pub struct BesideMlp {
    pub mlp: MlpSpec,
    /// Before it and after it.
    pub mlp_norms: [NormSpec; 2],
    pub expert_norms: [NormSpec; 2],
    pub router_norm: NormSpec,
    /// For each expert, what its weight is multiplied by.
    pub expert_scales: Expected,
}

#[derive(Clone, Copy, Debug)]
pub struct Routing {
    pub scoring: Scoring,
    /// How many experts a token goes through.
    pub active: usize,
    /// Whether their weights are made to add up to 1, before `scale`.
    pub renormalise: bool,
    pub scale: f32,
}

#[derive(Clone, Copy, Debug)]
pub enum Scoring {
    Softmax,
    SqrtSoftplus,
    /// Experts are chosen only from the groups whose two best scores add up to most.
    Sigmoid {
        groups: usize,
        chosen_groups: usize,
    },
}

impl MoeSpec {
    /// With nothing but a router and the experts that it chooses.
    pub fn new(router: LinearSpec, routing: Routing, experts: ExpertsSpec) -> Self {
        Self {
            router,
            correction_bias: None,
            experts_by_token: None,
            routing,
            weights_inputs: false,
            experts,
            latent: None,
            shared_expert: None,
            shared_expert_gate: None,
            beside: None,
        }
    }

    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        self.router.list(tensors);
        tensors.extend(self.correction_bias.clone());
        tensors.extend(self.experts_by_token.clone());
        self.experts.list(tensors);
        for linear in self.latent.iter().flatten() {
            linear.list(tensors);
        }
        if let Some(shared) = &self.shared_expert {
            shared.list(tensors);
        }
        tensors.extend(self.shared_expert_gate.as_ref().map(LinearSpec::weight));
        if let Some(beside) = &self.beside {
            beside.mlp.list(tensors);
            let norms = beside.mlp_norms.iter().chain(&beside.expert_norms);
            tensors.extend(norms.chain([&beside.router_norm]).map(NormSpec::tensor));
            tensors.push(beside.expert_scales.clone());
        }
    }
}

//! A mixture of experts.

use super::mlp::MlpSpec;
use super::tensor::{Axis, Expected, LinearSpec};

#[derive(Clone, Debug)]
pub struct MoeSpec {
    pub router: LinearSpec,
    /// Added to the experts' scores to choose among them, and not to weight them.
    pub correction_bias: Option<Expected>,
    pub routing: Routing,
    pub experts: ExpertsSpec,
    /// Every token goes through it.
    pub shared_expert: Option<MlpSpec>,
    pub shared_expert_gate: Option<LinearSpec>,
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
    /// Experts are chosen only from the groups whose two best scores add up to most.
    Sigmoid {
        groups: usize,
        chosen_groups: usize,
    },
}

#[derive(Clone, Debug)]
pub struct ExpertsSpec {
    pub count: Axis,
    /// What every expert is like, with the prefix that they share.
    pub mlp: MlpSpec,
    /// Stored as two tensors for all the experts.
    pub is_fused: bool,
}

impl ExpertsSpec {
    /// Where they are stored one by one.
    pub fn each(&self) -> impl Iterator<Item = MlpSpec> {
        (0..self.count.size).map(|expert| MlpSpec {
            prefix: format!("{}{expert}.", self.mlp.prefix),
            ..self.mlp.clone()
        })
    }

    /// Where they are fused: each expert's gate rows and then its up rows, and the down projections.
    pub fn fused(&self) -> [Expected; 2] {
        let MlpSpec {
            ref prefix,
            hidden,
            intermediate,
            ..
        } = self.mlp;
        [
            Expected::new(
                format!("{prefix}gate_up_proj"),
                &[self.count, intermediate.times(2), hidden],
            ),
            Expected::new(
                format!("{prefix}down_proj"),
                &[self.count, hidden, intermediate],
            ),
        ]
    }
}

impl MoeSpec {
    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        self.router.list(tensors);
        tensors.extend(self.correction_bias.clone());
        if self.experts.is_fused {
            tensors.extend(self.experts.fused());
        } else {
            self.experts.each().for_each(|expert| expert.list(tensors));
        }
        if let Some(shared) = &self.shared_expert {
            shared.list(tensors);
        }
        tensors.extend(self.shared_expert_gate.as_ref().map(LinearSpec::weight));
    }
}

//! Chooses each row's experts, on the host.

use std::sync::Arc;

use super::modules::linear;
use crate::checkpoint::spec::{MoeSpec, Routing, Scoring};
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::backend::elementwise::{sigmoid, softplus};
use crate::runtime::backend::top_k;
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub struct Router {
    linear: Linear,
    correction_bias: Vec<f32>,
    experts_by_token: Option<Arc<[usize]>>,
    routing: Routing,
}

/// An expert's number, and the weight of its output.
pub type Route = (usize, f32);

impl Router {
    pub fn load(weights: &WeightStore, spec: &MoeSpec) -> Result<Self> {
        let bias = spec
            .correction_bias
            .as_ref()
            .filter(|bias| weights.has(&bias.name));
        Ok(Self {
            linear: linear(weights, &spec.router)?,
            correction_bias: match bias {
                Some(bias) => weights.floats(&bias.name)?,
                None => vec![0.0; spec.experts.count.size],
            },
            experts_by_token: match &spec.experts_by_token {
                Some(table) => Some(
                    weights
                        .indices(&table.name, spec.experts.count.size)?
                        .into(),
                ),
                None => None,
            },
            routing: spec.routing,
        })
    }

    /// Only a layer that routes by them needs `tokens`.
    pub fn forward(&self, inputs: &Buffer, tokens: &[u32]) -> Result<Vec<Vec<Route>>> {
        let routing = self.routing;
        let logits: Vec<Vec<f32>> = self.linear.forward(inputs)?.to_rows()?;
        let Some(table) = &self.experts_by_token else {
            let each = logits.iter();
            return Ok(each
                .map(|row| route(routing, row, &self.correction_bias))
                .collect());
        };
        // An id that is only padding in another model takes the last row.
        let last = table.len() / routing.active - 1;
        let of_a_token = |(logits, token): (&Vec<f32>, &u32)| {
            let experts = &table[last.min(*token as usize) * routing.active..][..routing.active];
            let scored = |expert: &usize| (*expert, score(routing.scoring, logits[*expert]));
            weighted(routing, experts.iter().map(scored).collect())
        };
        Ok(logits.iter().zip(tokens).map(of_a_token).collect())
    }
}

fn route(routing: Routing, logits: &[f32], correction_bias: &[f32]) -> Vec<Route> {
    if let Scoring::Softmax = routing.scoring {
        let best = top_k::likeliest(logits, routing.active);
        let routes = best.iter().map(|expert| (expert.index, expert.probability));
        return weighted(routing, routes.collect());
    }
    let scores = Vec::from_iter(logits.iter().map(|logit| score(routing.scoring, *logit)));
    let mut corrected = Vec::from_iter(scores.iter().zip(correction_bias).map(|(s, b)| s + b));
    if let Scoring::Sigmoid {
        groups,
        chosen_groups,
    } = routing.scoring
    {
        rule_out_groups(&mut corrected, groups, chosen_groups);
    }
    let best = top_k::best(&corrected, routing.active).into_iter();
    weighted(
        routing,
        best.map(|expert| (expert, scores[expert])).collect(),
    )
}

/// Where each expert is scored by itself, and not by a softmax.
fn score(scoring: Scoring, logit: f32) -> f32 {
    match scoring {
        Scoring::SqrtSoftplus => softplus(logit).sqrt(),
        _ => sigmoid(logit),
    }
}

/// Turns the chosen experts' scores into their weights.
fn weighted(routing: Routing, mut routes: Vec<Route>) -> Vec<Route> {
    let total: f32 = routes.iter().map(|(_, weight)| weight).sum();
    for (_, weight) in &mut routes {
        if routing.renormalise {
            *weight /= total.max(f32::MIN_POSITIVE);
        }
        *weight *= routing.scale;
    }
    routes
}

/// Leaves only the groups whose two best scores add up to most.
fn rule_out_groups(scores: &mut [f32], groups: usize, chosen_groups: usize) {
    let size = scores.len() / groups;
    let two_best = |group: &[f32]| {
        top_k::best(group, size.min(2))
            .iter()
            .map(|at| group[*at])
            .sum()
    };
    let sums: Vec<f32> = scores.chunks(size).map(two_best).collect();
    let chosen = top_k::best(&sums, chosen_groups);
    for (group, scores) in scores.chunks_mut(size).enumerate() {
        if !chosen.contains(&group) {
            scores.fill(f32::MIN);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_correction_bias_chooses_among_groups_and_does_not_weight() {
        let routing = Routing {
            scoring: Scoring::Sigmoid {
                groups: 2,
                chosen_groups: 1,
            },
            active: 2,
            renormalise: true,
            scale: 2.5,
        };
        // The scores are 0.88, 0.5, 0.5 and 0.5, and the best expert is in the group that loses.
        let routes = route(routing, &[2.0, 0.0, 0.0, 0.0], &[0.0, 0.0, 0.1, 0.3]);
        assert_eq!(routes, [(3, 1.25), (2, 1.25)]);
    }
}

//! A layer's feed-forward half: one MLP, or a router and its experts.

use candle_core::Tensor;

use crate::checkpoint::{Block, Experts};
use crate::error::Result;
use crate::runtime::pick_rows;
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub enum FeedForward {
    Dense(Box<Mlp>),
    Routed(Mixture),
}

#[derive(Clone)]
pub struct Mlp {
    gate: Linear,
    up: Linear,
    down: Linear,
}

#[derive(Clone)]
pub struct Mixture {
    router: Linear,
    experts: Vec<Mlp>,
    active: usize,
    renormalise: bool,
}

impl FeedForward {
    pub fn load(weights: &WeightStore, prefix: &str, block: &Block, layer: usize) -> Result<Self> {
        Ok(match block.experts_in(layer) {
            Some(experts) => Self::Routed(Mixture::load(weights, prefix, experts)?),
            None => Self::Dense(Box::new(Mlp::load(weights, prefix, block.mlp_bias)?)),
        })
    }

    pub fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        match self {
            Self::Dense(mlp) => mlp.forward(inputs),
            Self::Routed(mixture) => mixture.forward(inputs),
        }
    }
}

impl Mlp {
    fn load(weights: &WeightStore, prefix: &str, bias: bool) -> Result<Self> {
        let linear = |name| weights.linear(&format!("{prefix}{name}_proj"), bias);
        Ok(Self {
            gate: linear("gate")?,
            up: linear("up")?,
            down: linear("down")?,
        })
    }

    fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        let [gate, up] = Linear::forward_each([&self.gate, &self.up], inputs)?;
        self.down.forward(&self.down.on.swiglu(&gate, &up)?)
    }
}

impl Mixture {
    fn load(weights: &WeightStore, prefix: &str, experts: &Experts) -> Result<Self> {
        let own = |expert| Mlp::load(weights, &format!("{prefix}experts.{expert}."), false);
        Ok(Self {
            router: weights.linear(&format!("{prefix}gate"), false)?,
            experts: match experts.fused {
                true => Self::split(weights, prefix, experts)?,
                false => (0..experts.count).map(own).collect::<Result<_>>()?,
            },
            active: experts.active,
            renormalise: experts.renormalise,
        })
    }

    /// Experts that are stored as two tensors for them all.
    fn split(weights: &WeightStore, prefix: &str, experts: &Experts) -> Result<Vec<Mlp>> {
        let gate_and_up = weights.weight(&format!("{prefix}experts.gate_up_proj"))?;
        let down = weights.weight(&format!("{prefix}experts.down_proj"))?;
        let (inner, hidden) = (experts.width, down.height() / experts.count);
        let expert = |expert: usize| {
            Ok(Mlp {
                gate: weights.place(gate_and_up.part(2 * expert * inner, inner))?,
                up: weights.place(gate_and_up.part((2 * expert + 1) * inner, inner))?,
                down: weights.place(down.part(expert * hidden, hidden))?,
            })
        };
        (0..experts.count).map(expert).collect()
    }

    /// A row's experts are added in the order of their rank, which other rows cannot change.
    fn forward(&self, inputs: &Tensor) -> Result<Tensor> {
        let on = self.router.on;
        let routes = on.top_k(&self.router.forward(inputs)?, self.active)?;
        let mut visitors = vec![Vec::new(); self.experts.len()];
        for (row, route) in routes.iter().enumerate() {
            (route.iter().enumerate()).for_each(|(rank, to)| visitors[to.index].push((row, rank)));
        }

        // For each rank and row, where among the outputs its own is.
        let mut places = vec![vec![0; routes.len()]; self.active];
        for (place, (row, rank)) in visitors.iter().flatten().enumerate() {
            places[*rank][*row] = place;
        }
        let mut outputs = Vec::new();
        for (expert, visitors) in self
            .experts
            .iter()
            .zip(&visitors)
            .filter(|(_, v)| !v.is_empty())
        {
            let rows: Vec<usize> = visitors.iter().map(|(row, _)| *row).collect();
            outputs.push(expert.forward(&pick_rows(inputs, &rows)?)?);
        }
        let outputs = Tensor::cat(&outputs, 0)?;

        let mut sum = inputs.zeros_like()?;
        for (rank, places) in places.iter().enumerate() {
            let shares = routes.iter().map(|route| match self.renormalise {
                true => {
                    route[rank].probability / route.iter().map(|to| to.probability).sum::<f32>()
                }
                false => route[rank].probability,
            });
            let shares = Tensor::from_vec(shares.collect(), (routes.len(), 1), on.device())?;
            sum = on.add(&sum, &pick_rows(&outputs, places)?.broadcast_mul(&shares)?)?;
        }
        Ok(sum)
    }
}

//! The three kinds of draft, behind one forward pass.

use candle_core::Tensor;

use super::cache::{KvCache, Segment};
use super::decoder::Decoder;
use super::kernels::top_k;
use super::layer::Layer;
use super::values;
use super::weights::{Linear, RmsNorm, Table, Weights};
use crate::checkpoint::{Block, Kind, Model, Names, TokenMap};
use crate::error::Result;

/// Cheap to clone: the weights are shared.
#[derive(Clone)]
pub struct Draft {
    body: Body,
    head: Table,
    /// The target id that each row of the head stands for.
    target_ids: Vec<u32>,
}

#[derive(Clone)]
enum Body {
    Standalone(Decoder),
    Eagle {
        embedding: Table,
        fc: Linear,
        layers: Vec<Layer>,
    },
    Eagle3 {
        embedding: Table,
        fc: Linear,
        hidden_norm: RmsNorm,
        layer: Box<Layer>,
        norm: RmsNorm,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Guess {
    /// A target id.
    pub token: u32,
    pub probability: f32,
}

impl Draft {
    pub fn load(
        weights: &Weights,
        (model, block): (&Model, &Block),
        token_map: &TokenMap,
        target: &Decoder,
    ) -> Result<Self> {
        let names = &model.names;
        let own_or = |name: &str, borrowed: &Table| match weights.has(name) {
            true => weights.table(name),
            false => Ok(borrowed.clone()),
        };
        let norm = |name: String| weights.norm(&name, block.norm_epsilon);
        let (body, head) = match &model.kind {
            Kind::Language => {
                let decoder = Decoder::load(weights, model, block, Vec::new())?;
                // Its padding may go beyond the target's, and must not be proposed.
                let head = decoder.head.clone().cut_to(target.head.height());
                (Body::Standalone(decoder), head)
            }
            Kind::Dflash(_) | Kind::Mtp(_) | Kind::Compiled(_) => {
                unreachable!("these are `unsupported`, so they are never `Runnable`")
            }
            Kind::Eagle(eagle) => {
                let layer = |index| Layer::load(weights, names, block, index, index > 0);
                let body = Body::Eagle {
                    embedding: own_or(&names.embedding(), &target.embedding)?,
                    fc: weights.linear(&names.top("fc"), eagle.fc_bias)?,
                    layers: (0..model.layers).map(layer).collect::<Result<_>>()?,
                };
                (body, target.head.clone())
            }
            Kind::Eagle3(eagle3) => {
                let body = Body::Eagle3 {
                    embedding: own_or(&names.embedding(), &target.embedding)?,
                    fc: weights.linear(&names.top("fc"), eagle3.fc_bias)?,
                    hidden_norm: norm(names.in_layer(0, "hidden_norm.weight"))?,
                    layer: Box::new(Layer::load(weights, names, block, 0, true)?),
                    norm: norm(names.top("norm.weight"))?,
                };
                (body, own_or(Names::HEAD, &target.head)?)
            }
        };
        let target_ids = match token_map.target_ids().filter(|_| model.eagle3().is_some()) {
            Some(ids) => ids.into_iter().map(|id| id as u32).collect(),
            None => (0..head.height() as u32).collect(),
        };
        Ok(Self {
            body,
            head,
            target_ids,
        })
    }

    /// The same draft with the rows of its head shuffled, which is to say their meanings.
    pub fn with_scrambled_head(&self, rng: &mut fastrand::Rng) -> Self {
        let mut scrambled = self.clone();
        rng.shuffle(&mut scrambled.target_ids);
        scrambled
    }

    pub fn reads_features(&self) -> bool {
        !matches!(self.body, Body::Standalone(_))
    }

    pub fn new_cache(&self) -> KvCache {
        match &self.body {
            Body::Standalone(decoder) => decoder.new_cache(),
            Body::Eagle { layers, .. } => Layer::cache_for(layers),
            Body::Eagle3 { layer, .. } => Layer::cache_for(std::slice::from_ref(layer)),
        }
    }

    /// Turns the target's features into states of the draft's own width.
    pub fn states_from(&self, features: &Tensor) -> Result<Tensor> {
        match &self.body {
            Body::Eagle3 { fc, .. } => fc.forward(features),
            _ => Ok(features.clone()),
        }
    }

    /// Each token comes with the state from which it was chosen. Returns the states after them.
    pub fn forward(
        &self,
        tokens: &[u32],
        states: &Tensor,
        batch: &mut [Segment],
    ) -> Result<Tensor> {
        match &self.body {
            Body::Standalone(decoder) => Ok(decoder.forward(tokens, batch)?.states),
            Body::Eagle {
                embedding,
                fc,
                layers,
            } => {
                let stream = fc.forward(&Tensor::cat(&[&embedding.rows(tokens)?, states], 1)?)?;
                (layers.iter()).try_fold(stream, |stream, layer| layer.forward(&stream, batch))
            }
            Body::Eagle3 {
                embedding,
                hidden_norm,
                layer,
                ..
            } => {
                let embedded = layer.normalise(&embedding.rows(tokens)?)?;
                let input = Tensor::cat(&[embedded, hidden_norm.forward(states)?], 1)?;
                layer.forward_reading(&input, states, batch)
            }
        }
    }

    /// The `count` likeliest next tokens for each row of `states`, the best first.
    pub fn guess(&self, states: &Tensor, count: usize) -> Result<Vec<Vec<Guess>>> {
        let logits = match &self.body {
            Body::Eagle3 { norm, .. } => self.head.apply(&norm.forward(states)?)?,
            _ => self.head.apply(states)?,
        };
        let guess = |(row, probability): (usize, f32)| Guess {
            token: self.target_ids[row],
            probability,
        };
        values(&logits, |logits| {
            let rows = logits.chunks(self.head.height());
            let best = rows.map(|row| {
                top_k::likeliest(row, count)
                    .into_iter()
                    .map(guess)
                    .collect()
            });
            best.collect()
        })
    }
}

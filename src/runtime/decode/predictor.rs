//! The learned draft length: a three-layer residual MLP, and its training. It runs on the host.

use std::collections::HashMap;

use candle_core::{DType, Device, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use fastrand::Rng;

use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::backend::cpu::Cpu;
use crate::runtime::weights::Weight;

const HIDDEN_SIZE: usize = 64;
const LAYERS: [&str; 4] = ["first", "second", "third", "length"];
/// A token that was not drafted costs a pass of the target; one too many costs a pass of the draft.
const SHORT_PENALTY: f64 = 2.0;
const BATCH: usize = 64;
const MOST_EPOCHS: usize = 40;
/// Training ends after this many epochs that bring no gain on the held-out examples.
const PATIENCE: usize = 4;
const SEED: u64 = 0;

type Product = fn(&Tensor, &Tensor) -> candle_core::Result<Tensor>;

pub struct Predictor {
    /// `mean` and `scale` standardise the input; each layer has a `.weight` and a `.bias`.
    pub tensors: HashMap<String, Tensor>,
    pub longest: usize,
}

pub struct Examples {
    pub inputs: Tensor,
    pub lengths: Vec<usize>,
}

impl Predictor {
    /// A row for each token: its embedding, and the target's final normed state that gave it.
    pub fn inputs(embedding: &Weight, tokens: &[u32], states: &Buffer) -> Result<Tensor> {
        let both = Buffer::join_columns(&[embedding.rows(&Cpu, tokens)?, states.copy_to(&Cpu)?])?;
        Ok(Tensor::from_vec(
            both.to_vec()?,
            &both.shape(),
            &Device::Cpu,
        )?)
    }

    /// The name and shape of each tensor, for a target of this hidden size.
    pub fn layout(hidden: usize) -> Vec<(String, [usize; 2])> {
        let sizes = [2 * hidden, HIDDEN_SIZE, HIDDEN_SIZE, HIDDEN_SIZE, 1];
        let mut layout = ["mean", "scale"]
            .map(|name| (name.to_owned(), [1, sizes[0]]))
            .to_vec();
        for (name, size) in LAYERS.iter().zip(sizes.windows(2)) {
            layout.push((format!("{name}.weight"), [size[0], size[1]]));
            layout.push((format!("{name}.bias"), [1, size[1]]));
        }
        layout
    }

    pub fn lengths(&self, inputs: &Tensor) -> Result<Vec<usize>> {
        let raw = self
            .forward_by(small_product, inputs)?
            .to_vec1::<f32>()?
            .into_iter();
        // The cast takes NaN and all that is negative to 0.
        Ok(raw
            .map(|length| (length.round() as usize).min(self.longest))
            .collect())
    }

    fn forward(&self, inputs: &Tensor) -> candle_core::Result<Tensor> {
        self.forward_by(Tensor::matmul, inputs)
    }

    fn forward_by(&self, product: Product, inputs: &Tensor) -> candle_core::Result<Tensor> {
        let layer = |index: usize, input: &Tensor| {
            let part = |part| &self.tensors[&format!("{}.{part}", LAYERS[index])];
            product(input, part("weight"))?.broadcast_add(part("bias"))
        };
        let standard = inputs
            .broadcast_sub(&self.tensors["mean"])?
            .broadcast_mul(&self.tensors["scale"])?;
        let mut residual = layer(0, &standard)?.silu()?;
        for index in [1, 2] {
            residual = (&residual + layer(index, &residual)?.silu()?)?;
        }
        layer(3, &residual)?.squeeze(1)
    }

    /// Gives the weights of the epoch that did best on `held_out`.
    pub fn train(examples: &Examples, held_out: &Examples, longest: usize) -> Result<Self> {
        let mut rng = Rng::with_seed(SEED);
        let (learner, variables) = Self::untrained(examples, longest, &mut rng)?;
        let settings = ParamsAdamW {
            weight_decay: 0.1,
            ..ParamsAdamW::default()
        };
        let mut optimiser = AdamW::new(variables, settings)?;
        let examine = || {
            let loss = loss(&learner.forward(&held_out.inputs)?, &held_out.lengths)?;
            loss.to_scalar::<f32>()
        };

        let mut best = learner.snapshot()?;
        let mut least = examine()?;
        let mut best_epoch = 0;
        let mut order: Vec<usize> = (0..examples.lengths.len()).collect();
        for epoch in 1..=MOST_EPOCHS {
            rng.shuffle(&mut order);
            for rows in order.chunks(BATCH) {
                let lengths: Vec<usize> = rows.iter().map(|row| examples.lengths[*row]).collect();
                let rows = Tensor::from_iter(rows.iter().map(|row| *row as u32), &Device::Cpu)?;
                let predicted = learner.forward(&examples.inputs.index_select(&rows, 0)?)?;
                optimiser.backward_step(&loss(&predicted, &lengths)?)?;
            }
            match examine()? {
                loss if loss < least => {
                    (best, least, best_epoch) = (learner.snapshot()?, loss, epoch)
                }
                _ if epoch >= best_epoch + PATIENCE => break,
                _ => {}
            }
        }
        Ok(best)
    }

    /// It starts as the best constant, so that training can only improve on that.
    fn untrained(examples: &Examples, longest: usize, rng: &mut Rng) -> Result<(Self, Vec<Var>)> {
        let inputs = &examples.inputs;
        let mean = inputs.mean_keepdim(0)?;
        let variance = inputs.broadcast_sub(&mean)?.sqr()?.mean_keepdim(0)?;
        let scale = (variance + 1e-8)?.sqrt()?.recip()?;
        let mut tensors = HashMap::from([("mean".to_owned(), mean), ("scale".to_owned(), scale)]);
        let mut variables = Vec::new();
        for (name, shape @ [rows, columns]) in Self::layout(inputs.dim(1)? / 2).into_iter().skip(2)
        {
            let start = match &*name {
                "length.bias" => Tensor::full(
                    best_constant(&examples.lengths) as f32,
                    &shape,
                    &Device::Cpu,
                )?,
                "length.weight" => Tensor::zeros(&shape, DType::F32, &Device::Cpu)?,
                _ => {
                    let bound = (rows.max(columns) as f32).sqrt().recip();
                    let values = (0..rows * columns).map(|_| bound * (2.0 * rng.f32() - 1.0));
                    Tensor::from_vec(values.collect(), &shape, &Device::Cpu)?
                }
            };
            let variable = Var::from_tensor(&start)?;
            tensors.insert(name, variable.as_tensor().clone());
            variables.push(variable);
        }
        Ok((Self { tensors, longest }, variables))
    }

    fn snapshot(&self) -> Result<Self> {
        let copy = |(name, tensor): (&String, &Tensor)| Ok((name.clone(), tensor.detach().copy()?));
        Ok(Self {
            tensors: self.tensors.iter().map(copy).collect::<Result<_>>()?,
            longest: self.longest,
        })
    }
}

/// On a row or two, candle's product takes longer to set up than this takes to finish. It has no
/// gradient.
fn small_product(rows: &Tensor, weight: &Tensor) -> candle_core::Result<Tensor> {
    let columns = weight.dim(1)?;
    let weight = weight.flatten_all()?.to_vec1::<f32>()?;
    let mut sums = vec![0.0; rows.dim(0)? * columns];
    for (row, sums) in rows.to_vec2::<f32>()?.iter().zip(sums.chunks_mut(columns)) {
        for (value, weights) in row.iter().zip(weight.chunks(columns)) {
            sums.iter_mut()
                .zip(weights)
                .for_each(|(sum, weight)| *sum += value * weight);
        }
    }
    Tensor::from_vec(sums, (rows.dim(0)?, columns), &Device::Cpu)
}

/// The mean L1 distance, where a prediction that is too short weighs more.
fn loss(predicted: &Tensor, lengths: &[usize]) -> candle_core::Result<Tensor> {
    let lengths = Tensor::from_iter(lengths.iter().map(|length| *length as f32), &Device::Cpu)?;
    let excess = (predicted - lengths)?;
    (excess.relu()? + (excess.neg()?.relu()? * SHORT_PENALTY)?)?.mean_all()
}

/// The training loss of whole lengths.
pub fn loss_of(predicted: &[usize], lengths: &[usize]) -> Result<f64> {
    let predicted = Tensor::from_iter(predicted.iter().map(|length| *length as f32), &Device::Cpu)?;
    Ok(loss(&predicted, lengths)?.to_scalar::<f32>()?.into())
}

/// The one length with the least loss, which is a quantile.
pub fn best_constant(lengths: &[usize]) -> usize {
    let mut sorted = lengths.to_vec();
    sorted.sort_unstable();
    let rank = sorted.len() as f64 * SHORT_PENALTY / (1.0 + SHORT_PENALTY);
    sorted.get(rank as usize).copied().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The length is written in the signs of two inputs, and the other six are noise.
    fn examples(count: usize, rng: &mut Rng) -> Examples {
        let values: Vec<f32> = (0..count * 8).map(|_| rng.f32() - 0.5).collect();
        let length = |row: &[f32]| 3 * usize::from(row[1] > 0.0) + usize::from(row[6] > 0.0);
        Examples {
            lengths: values.chunks(8).map(length).collect(),
            inputs: Tensor::from_vec(values, (count, 8), &Device::Cpu).unwrap(),
        }
    }

    #[test]
    fn it_learns_a_rule_that_holds_on_other_examples_and_clamps() {
        let rng = &mut Rng::with_seed(1);
        let [training, held_out, other] = [1500, 200, 200].map(|count| examples(count, rng));
        let mut predictor = Predictor::train(&training, &held_out, 4).unwrap();
        let predicted = predictor.lengths(&other.inputs).unwrap();
        let right = predicted.iter().zip(&other.lengths).filter(|(a, b)| a == b);
        assert!(right.count() > 160);

        predictor.longest = 2;
        let clamped = predictor.lengths(&other.inputs).unwrap();
        assert_eq!(clamped, Vec::from_iter(predicted.iter().map(|n| 2.min(*n))));
    }

    #[test]
    fn too_short_costs_twice_as_much_as_too_long() {
        assert_eq!(loss_of(&[3, 2], &[2, 2]).unwrap(), 0.5);
        assert_eq!(loss_of(&[1, 2], &[2, 2]).unwrap(), 1.0);
        let lengths = [0, 0, 0, 0, 1, 1, 2, 3, 5, 5];
        let loss = |constant: &usize| loss_of(&[*constant; 10], &lengths).unwrap();
        let least = (0..=5).min_by(|a, b| loss(a).total_cmp(&loss(b)));
        assert_eq!(Some(best_constant(&lengths)), least);
    }
}

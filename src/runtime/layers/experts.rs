//! A mixture's routed experts.

use std::collections::BTreeMap;

use candle_core::Tensor;

use super::mlp::Mlp;
use super::router::Route;
use crate::checkpoint::spec::{ExpertLinear, ExpertsSpec};
use crate::error::Result;
use crate::runtime::rows::{self, CHUNK_ROWS};
use crate::runtime::weights::{Weight, WeightStore};

#[derive(Clone)]
pub struct Experts(Vec<Mlp>);

impl Experts {
    pub fn load(weights: &WeightStore, spec: &ExpertsSpec) -> Result<Self> {
        let mut read = BTreeMap::new();
        let experts = (0..spec.count.size).map(|number| load(weights, spec, number, &mut read));
        Ok(Self(experts.collect::<Result<_>>()?))
    }

    /// `routes` has those of each row. Each chosen expert is read once, and a row's experts are
    /// added in the order of their numbers, which other rows cannot change.
    pub fn forward(&self, inputs: &Tensor, routes: &[Vec<Route>]) -> Result<Tensor> {
        let (count, hidden) = inputs.dims2()?;
        let mut routed = vec![Vec::new(); self.0.len()];
        for (row, routes) in routes.iter().enumerate() {
            for &(expert, weight) in routes {
                routed[expert].push((row, weight));
            }
        }

        let mut sums = vec![0.0; count * hidden];
        for (expert, routed) in self.0.iter().zip(&routed) {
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
        Ok(Tensor::from_vec(sums, (count, hidden), inputs.device())?)
    }
}

/// One expert. `read` keeps the tensors that have been read, since fused experts share theirs.
fn load(
    weights: &WeightStore,
    spec: &ExpertsSpec,
    number: usize,
    read: &mut BTreeMap<String, Weight>,
) -> Result<Mlp> {
    let mut tensor = |name: String| -> Result<Weight> {
        if !read.contains_key(&name) {
            read.insert(name.clone(), weights.weight(&name)?);
        }
        Ok(read[&name].clone())
    };
    let linear = |ExpertLinear { weight, rows, bias }| {
        let whole = tensor(weight)?;
        let rows = rows.unwrap_or(0..whole.height());
        let bias = bias.map(|(name, row)| tensor(name)?.rows(weights.backend, &[row as u32]));
        let linear = weights.place(whole.part(rows.start, rows.len()))?;
        Ok(linear.with_bias(bias.transpose()?))
    };
    let linears = spec.linears(number).into_iter().map(linear);
    Ok(Mlp {
        linears: linears.collect::<Result<_>>()?,
        activation: spec.mlp.activation,
        is_interleaved: spec.fused.is_some_and(|fused| fused.is_interleaved),
    })
}

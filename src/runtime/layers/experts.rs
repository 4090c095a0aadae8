//! A mixture's routed experts.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::mlp::Mlp;
use super::router::Route;
use crate::checkpoint::spec::{ExpertLinear, ExpertsSpec};
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::rows::CHUNK_ROWS;
use crate::runtime::weights::{Weight, WeightStore};

#[derive(Clone)]
pub enum Experts {
    Resident(Vec<Mlp>),
    /// Each is loaded when rows have been routed to it, and dropped after them.
    InTurn(Arc<Loader>),
}

pub struct Loader {
    weights: WeightStore,
    spec: ExpertsSpec,
    /// The tensors that stay in memory. Fused experts share theirs.
    resident: BTreeMap<String, Weight>,
}

impl Experts {
    pub fn load(weights: &WeightStore, spec: &ExpertsSpec) -> Result<Self> {
        let loader = Loader::new(weights, spec)?;
        if weights.takes_experts_in_turn {
            return Ok(Self::InTurn(loader.into()));
        }
        let experts = (0..spec.count.size).map(|number| loader.load(number));
        Ok(Self::Resident(experts.collect::<Result<_>>()?))
    }

    /// `routes` has those of each row. Each chosen expert is read once, and a row's experts are
    /// added in the order of their numbers, which other rows cannot change.
    pub fn forward(&self, inputs: &Buffer, routes: &[Vec<Route>]) -> Result<Buffer> {
        let mut routed: BTreeMap<usize, Vec<(usize, f32)>> = BTreeMap::new();
        for (row, routes) in routes.iter().enumerate() {
            for &(expert, weight) in routes {
                let own = routed.entry(expert).or_default();
                match own.last_mut() {
                    // A table of experts by token may name one twice.
                    Some((last, sum)) if *last == row => *sum += weight,
                    _ => own.push((row, weight)),
                }
            }
        }
        if let Self::InTurn(loader) = self {
            let chosen = Vec::from_iter(routed.keys().copied());
            loader.weights.choose(&loader.spec, &chosen);
        }

        let sums = Buffer::zeros(inputs.device(), inputs.shape())?;
        for (number, routed) in routed {
            let expert = match self {
                Self::Resident(experts) => &experts[number],
                Self::InTurn(loader) => &loader.load(number)?,
            };
            for routed in routed.chunks(CHUNK_ROWS) {
                let own = match *routed {
                    [(row, _)] => inputs.narrow_rows(row, 1)?,
                    _ => inputs.pick(&Vec::from_iter(routed.iter().map(|(row, _)| *row)))?,
                };
                sums.add_rows(routed, &expert.forward(&own)?)?;
            }
        }
        Ok(sums)
    }
}

impl Loader {
    fn new(weights: &WeightStore, spec: &ExpertsSpec) -> Result<Self> {
        let mut resident = BTreeMap::new();
        for linear in (0..spec.count.size).flat_map(|number| spec.linears(number)) {
            let matrix = Some(linear.weight).filter(|_| !weights.takes_experts_in_turn);
            for name in matrix.into_iter().chain(linear.bias.map(|(name, _)| name)) {
                if let Entry::Vacant(place) = resident.entry(name) {
                    let weight = weights.weight(place.key())?;
                    place.insert(weight);
                }
            }
        }
        Ok(Self {
            weights: weights.clone(),
            spec: spec.clone(),
            resident,
        })
    }

    fn load(&self, number: usize) -> Result<Mlp> {
        let Self {
            weights,
            spec,
            resident,
        } = self;
        let linear = |ExpertLinear { weight, rows, bias }| {
            let matrix = match (resident.get(&weight), rows) {
                (Some(whole), Some(rows)) => whole.part(rows.start, rows.len()),
                (Some(whole), None) => whole.clone(),
                (None, Some(rows)) => weights.experts(&weight, rows)?,
                (None, None) => weights.weight(&weight)?,
            };
            let bias = bias.map(|(name, row)| resident[&name].rows(weights.backend, &[row as u32]));
            Ok(weights.place(matrix)?.with_bias(bias.transpose()?))
        };
        let linears = spec.linears(number).into_iter().map(linear);
        Ok(Mlp {
            linears: linears.collect::<Result<_>>()?,
            activation: spec.mlp.activation,
            is_interleaved: spec.fused.is_some_and(|fused| fused.is_interleaved),
        })
    }
}

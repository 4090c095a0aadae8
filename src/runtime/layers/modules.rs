//! Linear layers and norms, from their specs.

use crate::checkpoint::spec::{LinearSpec, NormSpec};
use crate::error::Result;
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

pub fn linear(weights: &WeightStore, spec: &LinearSpec) -> Result<Linear> {
    weights.linear(&spec.module, spec.bias)
}

pub(super) fn linears<const N: usize>(
    weights: &WeightStore,
    specs: &[LinearSpec; N],
) -> Result<[Linear; N]> {
    let loaded: Vec<Linear> = specs
        .iter()
        .map(|spec| linear(weights, spec))
        .collect::<Result<_>>()?;
    Ok(std::array::from_fn(|index| loaded[index].clone()))
}

pub fn norm(weights: &WeightStore, spec: &NormSpec) -> Result<RmsNorm> {
    let norm = weights.norm(&spec.weight, spec.epsilon)?;
    if spec.is_zero_centred {
        norm.plus(1.0)
    } else {
        Ok(norm)
    }
}

pub fn optional_norm(weights: &WeightStore, spec: &Option<NormSpec>) -> Result<Option<RmsNorm>> {
    spec.as_ref().map(|spec| norm(weights, spec)).transpose()
}

//! Weights in BF16, F16 or F32, as they were trained.

use super::module::Module;
use super::storage::{Obstacle, Storage};
use crate::checkpoint::quantisation::Quantisation;

pub fn covers(quantisation: &Quantisation) -> bool {
    !quantisation.is_for_weights()
}

pub fn storage<'a>(module: &Module<'a, '_>) -> Option<Result<Storage<'a>, Obstacle>> {
    let values = module.info().filter(|info| info.dtype.is_float())?;
    let storage = Storage {
        values,
        precision: values.dtype.precision()?,
        scales: None,
    };
    Some(module.has_only(&[]).map(|()| storage))
}

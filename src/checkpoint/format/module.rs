//! The tensors of one module.

use super::storage::Obstacle;
use crate::checkpoint::quantisation::{Quantisation, is_for_activations};
use crate::checkpoint::tensors::{TensorInfo, Tensors};

pub struct Module<'a, 'n> {
    /// Of its weight: `up_proj.weight`, or `experts.down_proj` where experts are fused.
    pub name: &'n str,
    pub tensors: &'a Tensors,
    pub quantisation: Option<&'a Quantisation>,
}

impl<'a> Module<'a, '_> {
    pub fn info(&self) -> Option<&'a TensorInfo> {
        self.tensors.get(self.name)
    }

    /// Refuses a quantised module with any tensor that could change its product, apart from the
    /// weight's name with each of these `suffixes`.
    pub fn has_only(&self, suffixes: &[&str]) -> Result<(), Obstacle> {
        if self.quantisation.is_none() {
            return Ok(());
        }
        let prefix = match self.name.strip_suffix(".weight") {
            Some(module) => format!("{module}."),
            None => format!("{}_", self.name),
        };
        let is_known = |other: &str| {
            let suffix = other.strip_prefix(self.name);
            suffix.is_some_and(|suffix| suffix.is_empty() || suffixes.contains(&suffix))
                || other.ends_with("bias")
                || is_for_activations(other)
        };
        let mut others = self.tensors.with_prefix(&prefix);
        match others.find(|(other, _)| !is_known(other)) {
            Some((other, _)) => Err(Obstacle::unsupported(format!(
                "`{other}`, which is no part of a known weight format"
            ))),
            None => Ok(()),
        }
    }
}

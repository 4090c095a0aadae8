//! The tensors of one module.

use super::packing::{End, named};
use super::storage::Obstacle;
use crate::checkpoint::tensors::{TensorInfo, Tensors};

/// How the names end of what an engine quantises activations and the KV cache by.
const FOR_ACTIVATIONS: [&str; 14] = [
    "input_scale",
    "input_scale_ub",
    "input_global_scale",
    "input_zero_point",
    "activation_scale",
    "output_scale",
    "output_zero_point",
    ".q_scale",
    ".k_scale",
    ".v_scale",
    ".kv_scale",
    ".prob_scale",
    ".k_zero_point",
    ".v_zero_point",
];
/// What a module may hold beside its weight in any format. The second is a router's.
const OWN_PARAMETERS: [&str; 2] = ["bias", ".tid2eid"];

#[derive(Clone, Copy)]
pub struct Module<'a> {
    /// Of its weight: `up_proj.weight`, or `experts.down_proj` where experts are fused.
    pub name: &'a str,
    pub tensors: &'a Tensors,
}

/// The runtime keeps activations and the KV cache in `f32`, and so has no use for these.
pub fn is_for_activations(tensor: &str) -> bool {
    FOR_ACTIVATIONS.iter().any(|end| tensor.ends_with(end))
}

impl<'a> Module<'a> {
    pub fn get(&self, end: End) -> Option<&'a TensorInfo> {
        self.tensors.get(&named(self.name, end))
    }

    /// The first of these that it has.
    pub fn first(&self, ends: &[End]) -> Option<End> {
        ends.iter().copied().find(|end| self.get(end).is_some())
    }

    /// Refuses a module with any tensor that could change its product, apart from these.
    pub fn has_only(&self, ends: &[End]) -> Result<(), Obstacle> {
        let prefix = match self.name.strip_suffix(".weight") {
            Some(module) => format!("{module}."),
            None => format!("{}_", self.name),
        };
        let is_known = |other: &str| {
            let added = other.strip_prefix(self.name);
            ends.contains(&added.unwrap_or(&other[prefix.len() - 1..]))
                || OWN_PARAMETERS.iter().any(|end| other.ends_with(end))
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

//! A layer that is audited and never run, and so is described by its tensors alone.

use super::layer::Layer;
use crate::checkpoint::spec::{Axis, Expected, Op, Sublayer, axis};
use crate::finding::Finding;

type Rows<'a> = &'a [(&'a str, &'a [Axis])];

pub fn listed(parts: &[Vec<Expected>]) -> Vec<Sublayer> {
    let op = Op::Listed(parts.concat());
    vec![Sublayer::new(None, op)]
}

impl Layer<'_> {
    pub fn size(&self, key: &'static [&'static str; 1]) -> Result<Axis, Finding> {
        Ok(axis(self.config.count(key[0])?, key))
    }

    /// The `weight` of each of these modules.
    pub fn weights(&self, prefix: &str, modules: Rows) -> Vec<Expected> {
        let weight = |(module, axes): &(&str, &[Axis])| Expected {
            may_be_zero: axes.len() == 1 && self.config.has_zero_centred_norms,
            ..Expected::new(self.name(&format!("{prefix}{module}.weight")), axes)
        };
        modules.iter().map(weight).collect()
    }
}

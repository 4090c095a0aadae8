//! A decoder's config, with its family's defaults.
//!
//! A value that sets a tensor's shape is a finding when it is wrong. One that only the runtime
//! needs is then noted as something that it cannot run.

use std::cell::RefCell;

use serde_json::Value;

use super::config_class::ConfigClass;
use crate::checkpoint::json::Section;
use crate::checkpoint::spec::{Axis, NormSpec};
use crate::checkpoint::tensors::Tensors;
use crate::finding::Finding;

pub struct Config<'a> {
    pub sizes: &'a Section,
    pub model_type: &'a str,
    pub hidden: Axis,
    pub layers: usize,
    pub tensors: Option<&'a Tensors>,
    pub has_zero_centred_norms: bool,
    pub epsilon_key: &'static str,
    pub defaults: &'static [(&'static str, f64)],
    pub unsupported: RefCell<Vec<String>>,
}

impl Config<'_> {
    /// What the family's class puts for an absent key, where that is a fixed number.
    pub fn default(&self, key: &str) -> Option<f64> {
        let own = self.defaults.iter().find(|(name, _)| *name == key);
        own.map(|(_, value)| *value)
            .or_else(|| ConfigClass::default(self.model_type, key))
    }

    pub fn count(&self, key: &str) -> Result<usize, Finding> {
        match (self.sizes.count(key)?, self.default(key)) {
            (None, Some(default)) => Ok(default as usize),
            _ => self.sizes.required_count(key),
        }
    }

    pub fn switch(&self, key: &str) -> Option<bool> {
        self.or_cannot_run(usable(self.sizes, key, Value::as_bool))
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.or_cannot_run(usable(self.sizes, key, Value::as_f64))
            .or(self.default(key))
    }

    /// 0 where neither the config nor the family gives it.
    pub fn whole_number(&self, key: &str) -> usize {
        let stated = self.or_cannot_run(usable(self.sizes, key, |_| self.sizes.index(key)));
        stated
            .or(self.default(key).map(|default| default as usize))
            .unwrap_or(0)
    }

    pub fn norm(&self, module: String, size: Axis) -> Result<NormSpec, Finding> {
        let epsilon = self.sizes.positive_number(self.epsilon_key)?;
        Ok(NormSpec {
            weight: format!("{module}.weight"),
            size,
            epsilon: epsilon
                .or_else(|| self.default(self.epsilon_key))
                .unwrap_or(1e-6) as f32,
            is_zero_centred: self.has_zero_centred_norms,
        })
    }

    pub fn logit_cap(&self) -> Option<f32> {
        let positive = |value: &Value| {
            Some(value.as_f64()? as f32).filter(|cap| cap.is_normal() && *cap > 0.0)
        };
        self.or_cannot_run(usable(self.sizes, "final_logit_softcapping", positive))
    }

    /// `what` follows "the target has".
    pub fn cannot_run(&self, what: impl Into<String>) {
        let what = what.into();
        let mut unsupported = self.unsupported.borrow_mut();
        if !unsupported.contains(&what) {
            unsupported.push(what);
        }
    }

    /// The key may be absent, and no other value of it is run.
    pub fn runs_only_with(&self, key: &str, only: impl Into<Value>) {
        let only = only.into();
        if let Some(other) = self.sizes.get(key).filter(|value| **value != only) {
            self.cannot_run(format!("`{key}` {:.40}", other.to_string()));
        }
    }

    pub fn or_cannot_run<T>(&self, value: Result<Option<T>, String>) -> Option<T> {
        value.map_err(|what| self.cannot_run(what)).ok().flatten()
    }
}

/// A value that is there and cannot be read must not be run as if it were absent.
pub fn usable<'a, T>(
    section: &'a Section,
    key: &str,
    read: impl Fn(&'a Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let unusable = || format!("a `{}` that makes no sense", section.path_to(key));
    section
        .get(key)
        .map(|value| read(value).ok_or_else(unusable))
        .transpose()
}

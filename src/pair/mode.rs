//! A way of decoding that production uses.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::text::join;

/// Sampling settings and a batch size. With no keys it is greedy decoding of one prompt at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModeTable {
    /// 0 is greedy. When absent it is 1 beside `top_k` or `top_p`, and otherwise 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.0))]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub top_k: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.0, max = 1.0))]
    pub top_p: Option<f64>,
    /// Prompts that are decoded together; 1 when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub batch_size: Option<usize>,
}

impl ModeTable {
    /// The key that has no usable value, and why.
    pub(super) fn fault(&self) -> Option<(&'static str, &'static str)> {
        let faults = [
            (
                self.temperature.is_some_and(|t| !t.is_finite() || t < 0.0),
                ("temperature", "`temperature` must be 0 or more"),
            ),
            (
                self.top_k == Some(0),
                ("top_k", "`top_k` must be 1 or more"),
            ),
            (
                self.top_p.is_some_and(|p| !(p > 0.0 && p <= 1.0)),
                ("top_p", "`top_p` must be above 0 and at most 1"),
            ),
            (
                self.batch_size == Some(0),
                ("batch_size", "`batch_size` must be 1 or more"),
            ),
        ];
        faults
            .into_iter()
            .find_map(|(is_bad, fault)| is_bad.then_some(fault))
    }

    pub fn temperature(&self) -> f64 {
        let truncates = self.top_k.is_some() || self.top_p.is_some();
        match self.top_k {
            Some(1) => 0.0,
            _ => self.temperature.unwrap_or(f64::from(truncates)),
        }
    }

    pub fn batch(&self) -> usize {
        self.batch_size.unwrap_or(1)
    }

    /// As a record names it. Settings that sample alike have one name.
    pub fn sampling(&self) -> String {
        if self.temperature() == 0.0 {
            return "greedy".to_owned();
        }
        let parts = [
            Some(format!("temperature {}", self.temperature())),
            self.top_k.map(|k| format!("top-k {k}")),
            (self.top_p.filter(|p| *p < 1.0)).map(|p| format!("top-p {p}")),
        ];
        join(parts.into_iter().flatten())
    }
}

impl fmt::Display for ModeTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, batch {}", self.sampling(), self.batch())
    }
}

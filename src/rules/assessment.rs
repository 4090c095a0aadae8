//! What the rules have found, and which of them could not run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::finding::Finding;

/// A rule that could not run. It never counts as passed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub rule: String,
    pub reason: String,
}

/// What has been found out about a pair so far.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
}

impl Assessment {
    pub fn skip(&mut self, rule: &str, reason: impl Into<String>) {
        self.skipped.push(Skipped {
            rule: rule.to_owned(),
            reason: reason.into(),
        });
    }
}

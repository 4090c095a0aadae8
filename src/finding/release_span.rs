//! Which of an engine's releases something is true of.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// Every known release of an engine from one to another, with both of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ReleaseSpan {
    pub first: String,
    pub last: String,
}

impl ReleaseSpan {
    /// Of releases that follow each other, if there are any.
    pub fn of(releases: &[impl ToString]) -> Option<Self> {
        Some(Self {
            first: releases.first()?.to_string(),
            last: releases.last()?.to_string(),
        })
    }
}

impl fmt::Display for ReleaseSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last {
            f.write_str(&self.first)
        } else {
            write!(f, "{} to {}", self.first, self.last)
        }
    }
}

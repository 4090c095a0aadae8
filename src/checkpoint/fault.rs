//! Why a file of a checkpoint cannot be read.

use crate::error::Error;
use crate::finding::{Code, Finding, Side};
use crate::support::limits::Limit;

/// Why a part of a checkpoint cannot be read: its own fault, or the environment's.
pub enum Fault {
    Checkpoint(Finding),
    Environment(Error),
}

impl From<Finding> for Fault {
    fn from(finding: Finding) -> Self {
        Self::Checkpoint(finding)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Environment(error)
    }
}

pub fn damaged(side: Side, file: &str, cause: &str) -> Finding {
    Finding::new(
        Code::Damaged,
        format!("the {side}'s {file} is damaged: {cause}"),
        "get the file again from where it was made or published",
    )
}

/// It may be sound, but it is beyond what is read here.
pub fn too_large(side: Side, limit: Limit) -> Finding {
    Finding::new(
        Code::UnreadFormat,
        format!("the {side} is not read: {}", limit.refusal()),
        "that is far more than a real model has; make sure that these are its files",
    )
}

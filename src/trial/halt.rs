//! Why a run ends early.

use crate::error::Error;
use crate::finding::{Code, Finding};

pub type Attempt<T> = Result<T, Halt>;

/// What ends a run early: something about the pair, or a failure that says nothing about it.
pub enum Halt {
    Finding(Box<Finding>),
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Halt {
    pub fn cannot_run(reason: String) -> Self {
        Self::Finding(Box::new(Finding::new(
            Code::CannotRun,
            format!("the embedded runtime cannot run this: {reason}"),
            "measure the pair on its engine with `--server`, or record the audit alone with \
             `lock --static`",
        )))
    }

    pub fn not_finite() -> Self {
        Self::Finding(Box::new(Finding::new(
            Code::NotFinite,
            "the target's logits hold NaN or infinity",
            "its weights are damaged; get them again from where they were made or published",
        )))
    }
}

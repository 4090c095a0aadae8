//! Why a torch file gives no tensors.

use crate::error::Error;
use crate::support::limits::Limit;

pub type Parsed<T> = Result<T, Flaw>;

#[derive(Debug)]
pub enum Flaw {
    Damaged(String),
    /// It may be sound, but it is beyond what is read here.
    Unread(String),
    Environment(Error),
}

impl Flaw {
    pub fn damaged(cause: impl Into<String>) -> Self {
        Self::Damaged(cause.into())
    }

    pub fn unread(cause: impl Into<String>) -> Self {
        Self::Unread(cause.into())
    }
}

pub fn at_most(limit: Limit, count: impl TryInto<usize>) -> Parsed<()> {
    limit.check(count).map_err(Flaw::Unread)
}

/// A name from the file, fit for one line of a message.
pub fn quoted(name: &str) -> String {
    format!("`{:.120}`", name.escape_debug().to_string())
}

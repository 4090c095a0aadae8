//! What a draft may borrow of its target, whether or not that is in memory.

use super::weights::{Linear, Table};
use crate::error::Result;

pub trait Lender {
    fn embed_tokens(&self) -> Result<Table>;
    /// A probe may have to read it for this.
    fn lm_head(&self) -> Result<Linear>;
    /// The rows of the output head.
    fn vocab(&self) -> usize;
}

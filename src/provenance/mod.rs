//! What ties a draft to a target, and what has changed in either since it was recorded.

pub mod catalogue;
pub mod claims;
pub mod drift;
pub mod lineage;
pub mod name_similarity;
mod relatives;

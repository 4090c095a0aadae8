//! Gathers the facts about a pair that the rules need: headers, small files and a few rows.

mod checkpoint_cache;
mod deployment;
mod facts;
mod opened;
mod resolve;
mod resolved_pair;
mod trees;

pub use checkpoint_cache::CheckpointCache;
pub use facts::Audit;
pub use opened::Opened;
pub use resolved_pair::*;

//! Turns each producer's config into a `Model`. Dialects end here.

mod assistant;
mod block;
mod classify;
mod describe;
mod files;
mod heads;
mod keys;
mod mobilint;
pub mod mtp;

pub use classify::Class;
pub use describe::describe;
pub use files::{Files, unknown_layout};
pub use mobilint::{DRAFT_PREFIX as BUNDLE_DRAFT_PREFIX, is_bundle};

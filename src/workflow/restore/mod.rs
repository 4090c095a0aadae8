//! Brings an earlier pair back whole: target, draft, tokenizer, engine flags and tree.

mod conclude;
mod from_bundle;
mod from_history;
mod named_files;
mod pair_file;

pub use conclude::{Restoration, Restore};
pub use from_bundle::from_bundle;

//! DeepSeek V4's attention.
//!
//! An entry is kept in the slot of the last token that it pools, and so is all that it is made from.
//! A tree's branches therefore have entries of their own, and a commit keeps a path's as it does keys.

mod attention;
mod compressor;
mod indexer;

pub use attention::CompressedAttention;

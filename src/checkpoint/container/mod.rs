//! The files that hold weights, and where each tensor lies in them.

pub(super) mod gguf;
pub(super) mod safetensors;
mod shards;
pub(super) mod torch;

pub use safetensors::Headers;
pub use shards::{Shards, index, is_safetensors};

//! The devices that a model runs on, behind one trait.

pub mod buffer;
pub mod cpu;
pub mod cuda;
pub mod device;
pub mod elementwise;
pub mod interface;
pub mod mask;
pub mod recurrence;
pub mod rotation;
pub mod sample;
mod simd;
pub mod stored;
pub mod thread_pool;
pub mod top_k;
pub mod tree;
pub mod verify;

#[cfg(test)]
pub mod tree_tests;

pub use buffer::Buffer;
pub use elementwise::{Binary, Unary};
pub use interface::{AttentionArgs, BackendRef, Compaction, HeadRows, Index, Operand};
pub use rotation::Rotation;

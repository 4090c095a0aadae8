//! The devices that a model runs on, behind one trait.

pub mod cpu;
#[cfg(any(test, feature = "cuda"))]
pub mod cuda;
pub mod device;
pub mod interface;
pub mod mask;
pub mod sample;
mod simd;
pub mod stored;
pub mod thread_pool;
pub mod top_k;
pub mod tree;
pub mod verify;

#[cfg(test)]
pub mod tree_tests;

pub use interface::{AttentionArgs, BackendRef, Compaction, Operand};

//! CPU kernels, on plain slices. The tree kernels take a batch and give SGLang's outputs.

pub mod attention;
pub mod census;
pub mod compact;
pub mod crew;
pub mod instructions;
mod lanes;
pub mod matmul;
pub mod sample;
pub mod top_k;
pub mod tree;
pub mod vector;
pub mod verify;

#[cfg(test)]
pub mod tree_tests;

//! CPU kernels, on plain slices. The tree kernels take a batch and give SGLang's outputs.

pub mod attention;
pub mod compact;
mod lanes;
pub mod matmul;
pub mod top_k;
pub mod tree;
pub mod verify;

#[cfg(test)]
mod tree_tests;

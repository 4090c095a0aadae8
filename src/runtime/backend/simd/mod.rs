//! Vector arithmetic on the host, with the widest instructions that the CPU has.

pub mod instructions;
pub mod lanes;
pub mod vector;

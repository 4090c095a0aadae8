//! Vector arithmetic on the host, with the widest instructions that the CPU has.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
pub mod instructions;
pub mod lanes;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
pub mod vector;

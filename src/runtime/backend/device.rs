//! Which device a run asks for.

use super::cpu::Cpu;
use super::interface::BackendRef;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda,
}

impl DeviceChoice {
    pub fn open(self) -> Result<BackendRef> {
        match self {
            Self::Cpu => Ok(&Cpu),
            Self::Auto => Ok(cuda().unwrap_or(&Cpu)),
            Self::Cuda => cuda(),
        }
    }
}

#[cfg(feature = "cuda")]
fn cuda() -> Result<BackendRef> {
    super::cuda::driver::open().map_err(|cause| {
        Error::environment(format!("there is no usable CUDA device: {cause}"))
            .help("see what `nvidia-smi` says, and CUDA_VISIBLE_DEVICES; or use `--device cpu`")
    })
}

#[cfg(not(feature = "cuda"))]
fn cuda() -> Result<BackendRef> {
    Err(Error::environment("this draftlock was built without CUDA")
        .help("build it with `--features cuda`, or use `--device cpu`"))
}

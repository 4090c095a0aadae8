//! Which device a run asks for.

use std::sync::Once;

use super::cpu::Cpu;
use super::cuda::{self, Unusable};
use super::interface::BackendRef;
use crate::error::{Error, Result};
use crate::support::progress;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum DeviceChoice {
    /// A GPU if one works and the run fits on it, and otherwise the CPU
    Auto,
    Cpu,
    /// The first visible NVIDIA GPU
    Cuda,
}

impl DeviceChoice {
    /// The device that it prefers, whatever the run needs.
    pub fn open(self) -> Result<BackendRef> {
        static SAID: Once = Once::new();
        if self == Self::Cpu {
            return Ok(&Cpu);
        }
        match (cuda::open(), self) {
            (Ok(gpu), _) => Ok(gpu),
            (Err(Unusable::Absent(cause) | Unusable::Faulty(cause)), Self::Cuda) => {
                let help = "this says nothing about the pair; see what `nvidia-smi` says, and \
                            CUDA_VISIBLE_DEVICES; or use `--device cpu`";
                let message = format!("there is no usable CUDA device: {cause}");
                Err(Error::environment(message).help(help))
            }
            (Err(Unusable::Faulty(cause)), _) => {
                SAID.call_once(|| progress::log(&format!("running on the CPU, since {cause}")));
                Ok(&Cpu)
            }
            (Err(Unusable::Absent(_)), _) => Ok(&Cpu),
        }
    }
}

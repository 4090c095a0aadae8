//! Runs the CUDA source on the CPU, through `shim.h`, with candle's CPU device for the card.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::process::Command;
use std::sync::Mutex;

use candle_core::{CpuStorage, Device, Storage, Tensor};
use libloading::Library;

use super::launches::{Argument, Gpu, Kernel, Launcher};
use crate::error::{Error, Result};
use crate::runtime::backend::interface::{BackendRef, Machine};

pub const SOURCE: &str = include_str!("../kernels.cu");
const SHIM: &str = include_str!("shim.h");

#[derive(Debug)]
struct Host {
    library: Library,
    block_sizes: &'static [u32],
    rng: Mutex<fastrand::Rng>,
}

#[repr(C)]
struct Launch {
    blocks: u32,
    threads: u32,
    seed: u32,
    count: u32,
    arguments: *const *const c_void,
    sizes: *const u32,
}

/// Each launch takes one of `block_sizes` at random.
pub fn compile(source: &str, block_sizes: &'static [u32]) -> BackendRef {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["kernels.cpp", "kernels.so"].map(|name| folder.path().join(name));
    let exports = Kernel::ALL.map(|kernel| format!("EXPORT({})\n", kernel.name()));
    std::fs::write(&input, [SHIM, source, &exports.concat()].concat()).unwrap();
    let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()));
    // The C library's checked `longjmp` refuses to change stacks.
    compiler.args([
        "-std=c++17",
        "-O1",
        "-shared",
        "-fPIC",
        "-U_FORTIFY_SOURCE",
        "-o",
    ]);
    let compiled = compiler
        .arg(&output)
        .arg(&input)
        .output()
        .expect("a C++ compiler is installed");
    assert!(
        compiled.status.success(),
        "{}",
        String::from_utf8_lossy(&compiled.stderr)
    );
    let host = Host {
        // SAFETY: the library was just built from our own source, which does nothing when loaded.
        library: unsafe { Library::new(&output) }.unwrap(),
        block_sizes,
        rng: Mutex::new(fastrand::Rng::with_seed(1)),
    };
    Box::leak(Box::new(Gpu {
        device: Device::Cpu,
        launcher: host,
    }))
}

impl Launcher for Host {
    fn machine(&self) -> Machine {
        Machine::default()
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(u64::MAX)
    }

    fn address(&self, tensor: &Tensor) -> Result<u64> {
        let (storage, layout) = tensor.storage_and_layout();
        let start: *const u8 = match &*storage {
            Storage::Cpu(CpuStorage::U8(values)) => values.as_ptr(),
            Storage::Cpu(CpuStorage::U32(values)) => values.as_ptr().cast(),
            Storage::Cpu(CpuStorage::I64(values)) => values.as_ptr().cast(),
            Storage::Cpu(CpuStorage::F32(values)) => values.as_ptr().cast(),
            _ => panic!("no kernel takes {:?}", tensor.dtype()),
        };
        Ok(start as u64 + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
    }

    unsafe fn launch(&self, kernel: Kernel, blocks: u32, arguments: &[Argument]) -> Result<()> {
        let place = |argument: &Argument| -> (*const c_void, u32) {
            match argument {
                Argument::Address(value) => (std::ptr::from_ref(value).cast(), 8),
                Argument::Count(value) => (std::ptr::from_ref(value).cast(), 4),
                Argument::Real(value) => (std::ptr::from_ref(value).cast(), 4),
            }
        };
        let (places, sizes): (Vec<_>, Vec<_>) = arguments.iter().map(place).unzip();
        let mut rng = self.rng.lock().unwrap().fork();
        let call = Launch {
            blocks,
            threads: *rng.choice(self.block_sizes).unwrap(),
            seed: rng.u32(..),
            count: places.len() as u32,
            arguments: places.as_ptr(),
            sizes: sizes.as_ptr(),
        };
        let name = format!("launch_{}", kernel.name());
        // SAFETY: `EXPORT` gives the function this signature, and the caller answers for the arguments.
        let outcome = unsafe {
            let launch = self
                .library
                .get::<unsafe extern "C" fn(&Launch) -> i32>(name.as_bytes());
            launch.unwrap()(&call)
        };
        match outcome {
            0 => Ok(()),
            1 => panic!("{name} was given other arguments than it declares"),
            _ => Err(Error::environment(format!(
                "the threads of {name} parted at a barrier"
            ))),
        }
    }
}

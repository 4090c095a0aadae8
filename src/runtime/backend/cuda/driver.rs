//! The launcher for a real card: our kernels on the stream of candle's CUDA device.

#![allow(unsafe_code)]

use std::sync::{Arc, LazyLock};

use candle_core::cuda::cudarc::driver::{
    CudaFunction, CudaStream, DevicePtr, LaunchConfig, PushKernelArg, result, sys,
};
use candle_core::cuda::{CudaDType, WrapErr};
use candle_core::{DType, Device, Storage, Tensor};

use super::launches::{Argument, Gpu, Kernel, Launcher};
use crate::error::{Error, Result};
use crate::runtime::backend::interface::{Allocated, BackendRef, Machine};

/// `build.rs` compiles it, so that running needs no toolkit.
const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
const THREADS: u32 = 1024;
/// Earlier cards have no bf16.
const LEAST_CAPABILITY: i32 = 8;

#[derive(Debug)]
struct Cuda {
    stream: Arc<CudaStream>,
    /// In the order of `Kernel::ALL`.
    functions: Vec<CudaFunction>,
    machine: Machine,
}

/// The first visible card, or why it cannot be used.
pub fn open() -> std::result::Result<BackendRef, String> {
    static GPU: LazyLock<std::result::Result<Gpu<Cuda>, String>> =
        LazyLock::new(|| connect().map_err(|cause| without_backtrace(&cause)));
    Ok(GPU.as_ref()?)
}

fn without_backtrace(error: &candle_core::Error) -> String {
    error
        .to_string()
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned()
}

fn connect() -> candle_core::Result<Gpu<Cuda>> {
    // `new_cuda` would give each thread a stream of its own, with no order between them.
    let device = Device::new_cuda_with_stream(0)?;
    let cuda = device.as_cuda_device()?;
    // SAFETY: no tensor exists yet, and all will be on this one stream, which orders their uses.
    unsafe { cuda.disable_event_tracking() };
    let stream = cuda.cuda_stream();
    let context = stream.context();

    let name = context.name().w()?;
    let (major, minor) = context.compute_capability().w()?;
    if major < LEAST_CAPABILITY {
        candle_core::bail!(
            "the {name} has compute capability {major}.{minor}, under {LEAST_CAPABILITY}.0"
        );
    }
    let module = context.load_module(PTX.into()).w()?;
    let functions = Kernel::ALL
        .iter()
        .map(|kernel| module.load_function(kernel.name()).w());
    // candle loads its own kernels on first use, and they may be built for another card.
    Tensor::zeros(1, DType::F32, &device)?.to_dtype(DType::BF16)?;
    let launcher = Cuda {
        functions: functions.collect::<candle_core::Result<_>>()?,
        machine: Machine {
            device: "cuda".to_owned(),
            kernel: "cublas".to_owned(),
            card: Some(format!("{name} (sm_{major}{minor})")),
            driver: Some(driver()?),
        },
        stream,
    };
    Ok(Gpu { device, launcher })
}

/// Its release, where the system tells it, and the newest CUDA that it runs.
fn driver() -> candle_core::Result<String> {
    let mut version = 0;
    // SAFETY: it writes one integer, to a place that outlives the call.
    unsafe { sys::cuDriverGetVersion(&mut version) }
        .result()
        .w()?;
    let cuda = format!("for CUDA {}.{}", version / 1000, version % 1000 / 10);
    let about = std::fs::read_to_string("/proc/driver/nvidia/version").unwrap_or_default();
    let is_release =
        |word: &&str| word.contains('.') && word.chars().all(|c| c == '.' || c.is_ascii_digit());
    Ok(match about.split_whitespace().find(is_release) {
        Some(release) => format!("{release} {cuda}"),
        None => cuda,
    })
}

fn address_of<T: CudaDType>(tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cuda(storage) = &*storage else {
        return Err(Error::environment(
            "a CUDA kernel got a tensor of another device",
        ));
    };
    let values = storage.as_cuda_slice::<T>()?;
    let (start, _in_use) = values.device_ptr(values.stream());
    Ok(start + (layout.start_offset() * size_of::<T>()) as u64)
}

impl Launcher for Cuda {
    fn machine(&self) -> Machine {
        self.machine.clone()
    }

    fn free_memory(&self) -> Result<u64> {
        let context = self.stream.context();
        // What an earlier pair freed goes back to the card only now.
        self.stream.synchronize().w()?;
        Ok(context.mem_get_info().w()?.0 as u64)
    }

    /// Every tensor comes from the card's memory pool, which counts them.
    fn allocated(&self) -> Result<Option<Allocated>> {
        use result::mem_pool::{get_attribute, set_attribute};
        use sys::CUmemPool_attribute::{
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT as NOW, CU_MEMPOOL_ATTR_USED_MEM_HIGH as PEAK,
        };
        self.stream.synchronize().w()?;
        let mut bytes = Allocated { now: 0, peak: 0 };
        let mut reset = 0_u64;
        // SAFETY: the device is our context's, and each attribute is a `u64` that outlives the call.
        unsafe {
            let pool = result::device::get_mem_pool(self.stream.context().cu_device()).w()?;
            get_attribute(pool, NOW, (&raw mut bytes.now).cast()).w()?;
            get_attribute(pool, PEAK, (&raw mut bytes.peak).cast()).w()?;
            set_attribute(pool, PEAK, (&raw mut reset).cast()).w()?;
        }
        Ok(Some(bytes))
    }

    fn address(&self, tensor: &Tensor) -> Result<u64> {
        match tensor.dtype() {
            DType::U8 => address_of::<u8>(tensor),
            DType::U32 => address_of::<u32>(tensor),
            DType::I64 => address_of::<i64>(tensor),
            _ => address_of::<f32>(tensor),
        }
    }

    unsafe fn launch(&self, kernel: Kernel, blocks: u32, arguments: &[Argument]) -> Result<()> {
        let mut launch = self.stream.launch_builder(&self.functions[kernel as usize]);
        for argument in arguments {
            match argument {
                Argument::Address(value) => launch.arg(value),
                Argument::Count(value) => launch.arg(value),
                Argument::Real(value) => launch.arg(value),
            };
        }
        let grid = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (THREADS, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the caller's promise is passed on.
        unsafe { launch.launch(grid) }.w()?;
        Ok(())
    }
}

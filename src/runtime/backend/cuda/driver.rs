//! One card, through NVIDIA's driver, which is loaded when it is first needed.
//!
//! All work goes to one stream, which also orders the freeing of memory. What a launch reads may
//! therefore be dropped as soon as the launch has been made.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DeviceRepr, DriverError,
    LaunchConfig, result, sys,
};

use super::arguments::{Argument, Grid};
use super::ptx::{self, PTX};
use crate::error::{Error, Result};
use crate::runtime::backend::interface::{Allocated, Machine};

/// Those that the PTX is compiled for.
const LEAST_CAPABILITY: i32 = 8;
const LEAST_DRIVER: i32 = 12_000;
/// Tables of up to so many words stay on the card, until there are so many of them.
const MOST_KEPT_WORDS: usize = 4096;
const MOST_KEPT_TABLES: usize = 256;

static USED_BYTES: AtomicU64 = AtomicU64::new(0);
static PEAK_BYTES: AtomicU64 = AtomicU64::new(0);

/// Why no card is used.
#[derive(Debug)]
pub enum Unusable {
    /// There is none, which is usual.
    Absent(String),
    Faulty(String),
}

pub struct Card {
    stream: Arc<CudaStream>,
    /// With the size of each parameter.
    kernels: HashMap<&'static str, (CudaFunction, Vec<usize>)>,
    /// Every layer of a pass asks for the same mask.
    tables: Mutex<HashMap<Vec<u32>, Arc<Memory>>>,
    pub(super) machine: Machine,
}

/// A card's `Allocation`. It begins at a multiple of 16 bytes.
pub struct Memory {
    bytes: CudaSlice<u8>,
    pub address: u64,
}

impl Drop for Memory {
    fn drop(&mut self) {
        USED_BYTES.fetch_sub(self.bytes.len() as u64, Relaxed);
    }
}

impl std::fmt::Debug for Card {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.machine.fmt(f)
    }
}

fn cause(error: DriverError) -> String {
    match (error.error_string(), error.error_name()) {
        (Ok(text), Ok(name)) => format!("{} ({})", text.to_string_lossy(), name.to_string_lossy()),
        _ => format!("error {}", error.0 as u32),
    }
}

/// A kernel's fault shows in a later call.
fn failed(call: &str) -> impl Fn(DriverError) -> Error {
    move |error| {
        let help = match error.0 {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => "free the GPU's memory",
            _ => "see what `nvidia-smi` says",
        };
        Error::environment(format!("the GPU failed in {call}: {}", cause(error))).help(format!(
            "this says nothing about the pair; {help}, or use `--device cpu`"
        ))
    }
}

/// The newest CUDA that the driver runs, if it has a card to run it on.
fn start_the_driver() -> std::result::Result<i32, Unusable> {
    // SAFETY: it only loads the driver's library, which is made to be loaded so.
    if !unsafe { sys::is_culib_present() } {
        let cause = "NVIDIA's driver, libcuda, is not installed";
        return Err(Unusable::Absent(cause.to_owned()));
    }
    result::init().map_err(|error| match error.0 {
        sys::CUresult::CUDA_ERROR_NO_DEVICE => Unusable::Absent("the driver sees no GPU".into()),
        sys::CUresult::CUDA_ERROR_STUB_LIBRARY => Unusable::Absent("libcuda is a stub".into()),
        _ => Unusable::Faulty(format!("the driver does not start: {}", cause(error))),
    })?;
    let mut version = 0;
    // SAFETY: it writes one integer, to a place that outlives the call.
    let asked = unsafe { sys::cuDriverGetVersion(&mut version) }.result();
    asked.map_err(unopened)?;
    if version < LEAST_DRIVER {
        let [own, least] = [version, LEAST_DRIVER].map(cuda_release);
        let cause = format!("the driver is for {own}, and the kernels need {least}");
        return Err(Unusable::Faulty(cause));
    }
    Ok(version)
}

fn unopened(error: DriverError) -> Unusable {
    Unusable::Faulty(format!("the GPU cannot be opened: {}", cause(error)))
}

fn cuda_release(version: i32) -> String {
    format!("CUDA {}.{}", version / 1000, version % 1000 / 10)
}

/// Its release, where the system tells it, and the newest CUDA that it runs.
fn describe_the_driver(version: i32) -> String {
    let about = std::fs::read_to_string("/proc/driver/nvidia/version").unwrap_or_default();
    let is_release =
        |word: &&str| word.contains('.') && word.chars().all(|c| c == '.' || c.is_ascii_digit());
    match about.split_whitespace().find(is_release) {
        Some(release) => format!("{release} for {}", cuda_release(version)),
        None => format!("for {}", cuda_release(version)),
    }
}

impl Card {
    /// The first that is visible. It panics if the driver lacks a function.
    pub(super) fn open() -> std::result::Result<Self, Unusable> {
        let version = start_the_driver()?;
        let context = CudaContext::new(0).map_err(unopened)?;
        let name = context.name().map_err(unopened)?;
        let (major, minor) = context.compute_capability().map_err(unopened)?;
        if major < LEAST_CAPABILITY {
            return Err(Unusable::Faulty(format!(
                "the {name} has compute capability {major}.{minor}, and the kernels need \
                 {LEAST_CAPABILITY}.0"
            )));
        }
        // SAFETY: no memory exists yet, and all will be used on one stream, which orders its uses.
        unsafe { context.disable_event_tracking() };
        let module = context.load_module(PTX.into()).map_err(unopened)?;
        let mut kernels = HashMap::new();
        for (name, sizes) in ptx::kernels() {
            kernels.insert(name, (module.load_function(name).map_err(unopened)?, sizes));
        }
        let card = Self {
            stream: context.new_stream().map_err(unopened)?,
            kernels,
            tables: Mutex::default(),
            machine: Machine {
                device: "cuda".to_owned(),
                kernel: "ptx".to_owned(),
                card: Some(format!("{name} (sm_{major}{minor})")),
                driver: Some(describe_the_driver(version)),
            },
        };
        card.keep_freed_memory().map_err(unopened)?;
        Ok(card)
    }

    /// Absent where memory is allocated without one.
    fn pool(&self) -> std::result::Result<Option<sys::CUmemoryPool>, DriverError> {
        let context = self.stream.context();
        // SAFETY: the device is our context's.
        let pool = || unsafe { result::device::get_mem_pool(context.cu_device()) };
        context.has_async_alloc().then(pool).transpose()
    }

    /// The pool would otherwise give it back to the system at every wait, and so at every token.
    fn keep_freed_memory(&self) -> std::result::Result<(), DriverError> {
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let mut all = u64::MAX;
        // SAFETY: the pool is our device's, and this attribute is a `u64`, which outlives the call.
        self.pool()?.map_or(Ok(()), |pool| unsafe {
            result::mem_pool::set_attribute(pool, threshold, (&raw mut all).cast())
        })
    }

    pub(super) fn free_bytes(&self) -> Result<u64> {
        let failed = failed("measuring its memory");
        // What an earlier pair freed goes back to the card only now.
        self.wait()?;
        if let Some(pool) = self.pool().map_err(&failed)? {
            // SAFETY: the pool is our device's, and only what is not in use leaves it.
            unsafe { result::mem_pool::trim_to(pool, 0) }.map_err(&failed)?;
        }
        Ok(self.stream.context().mem_get_info().map_err(failed)?.0 as u64)
    }

    pub(super) fn used_bytes(&self) -> Allocated {
        let now = USED_BYTES.load(Relaxed);
        let peak = PEAK_BYTES.swap(now, Relaxed);
        Allocated { now, peak }
    }

    pub(super) fn wait(&self) -> Result<()> {
        self.stream.synchronize().map_err(failed("a kernel"))
    }

    pub(super) fn reserve(&self, bytes: usize) -> Result<Memory> {
        // SAFETY: any bits are a valid `u8`.
        let bytes = unsafe { self.stream.alloc::<u8>(bytes.max(1)) };
        let bytes = bytes.map_err(failed("allocating memory"))?;
        let size = bytes.len() as u64;
        PEAK_BYTES.fetch_max(USED_BYTES.fetch_add(size, Relaxed) + size, Relaxed);
        let address = bytes.device_ptr(&self.stream).0;
        Ok(Memory { bytes, address })
    }

    pub(super) fn zero(&self, memory: &mut Memory) -> Result<()> {
        let zeroed = self.stream.memset_zeros(&mut memory.bytes);
        zeroed.map_err(failed("clearing memory"))
    }

    pub(super) fn send<T: DeviceRepr>(&self, values: &[T]) -> Result<Memory> {
        let memory = self.reserve(size_of_val(values))?;
        if !values.is_empty() {
            // SAFETY: the memory has just this size, and `reserve` has made the context current. The
            // driver has read pageable memory by the time that it returns.
            unsafe { result::memcpy_htod_async(memory.address, values, self.stream.cu_stream()) }
                .map_err(failed("a copy from the host"))?;
        }
        Ok(memory)
    }

    /// As `send`, for words that kernels only read, and that may be there already.
    pub(super) fn table(&self, words: Vec<u32>) -> Result<Arc<Memory>> {
        if words.len() > MOST_KEPT_WORDS {
            return self.send(&words).map(Arc::new);
        }
        let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = tables.get(&words) {
            return Ok(Arc::clone(known));
        }
        if tables.len() >= MOST_KEPT_TABLES {
            tables.clear();
        }
        let table = Arc::new(self.send(&words)?);
        tables.insert(words, Arc::clone(&table));
        Ok(table)
    }

    /// `count` words, from the one with the number `first` on. It waits for them.
    pub(super) fn receive(&self, memory: &Memory, first: usize, count: usize) -> Result<Vec<u32>> {
        let mut words = vec![0; count];
        if count == 0 {
            return Ok(words);
        }
        assert!(4 * (first + count) <= memory.bytes.len());
        let failed = failed("a kernel or a copy to the host");
        self.stream.context().bind_to_thread().map_err(&failed)?;
        let from = memory.address + 4 * first as u64;
        // SAFETY: the words were just seen to lie inside the memory, and any bits are a valid `u32`.
        // A copy to pageable memory is complete when the driver returns.
        unsafe { result::memcpy_dtoh_async(&mut words, from, self.stream.cu_stream()) }
            .map_err(failed)?;
        self.wait()?;
        Ok(words)
    }

    /// # Safety
    ///
    /// Each argument must mean what the kernel takes it to, and each address must have as many
    /// values behind it as the kernel reads or writes on this grid.
    pub(super) unsafe fn launch(
        &self,
        kernel: &str,
        grid: Grid,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        // The driver is not told the arguments' sizes, and would read past them.
        let given = arguments.iter().map(|argument| size_of_val(*argument));
        let found = self.kernels.get(kernel);
        let Some((function, _)) = found.filter(|(_, sizes)| given.eq(sizes.iter().copied())) else {
            let message = format!("the runtime failed: no kernel `{kernel}` takes these arguments");
            return Err(Error::environment(message));
        };
        if grid.blocks.contains(&0) {
            return Ok(());
        }
        let mut launch = self.stream.launch_builder(function);
        for argument in arguments {
            argument.push(&mut launch);
        }
        // The driver refuses a grid that is too large.
        let blocks = grid
            .blocks
            .map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        let config = LaunchConfig {
            grid_dim: blocks.into(),
            block_dim: (grid.threads, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the arguments have the kernel's sizes, and the caller answers for their values.
        unsafe { launch.launch(config) }.map_err(failed(kernel))?;
        Ok(())
    }
}

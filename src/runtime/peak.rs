//! The most memory that a piece of work holds beyond what was held when it began.

use std::alloc::System;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use peakmem_alloc::{INSTRUMENTED_SYSTEM, PeakMemAlloc, PeakMemAllocTrait};

use super::backend::BackendRef;
use crate::error::Result;

/// Resident memory would not do: it counts what the allocator keeps from an earlier run.
#[global_allocator]
static HEAP: &PeakMemAlloc<System> = &INSTRUMENTED_SYSTEM;

const SAMPLE_EVERY: Duration = Duration::from_millis(1);

/// Exact on the host. A GPU is sampled, which slows the work and can miss a short peak.
pub fn during(on: BackendRef, work: impl FnOnce() -> Result<()>) -> Result<u64> {
    let Some(free) = on.free_memory()? else {
        HEAP.reset_peak_memory();
        return work().map(|()| HEAP.get_peak_memory() as u64);
    };
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut least = free;
            while !is_done.load(Ordering::Relaxed) {
                least = least.min(on.free_memory().ok().flatten().unwrap_or(least));
                thread::sleep(SAMPLE_EVERY);
            }
            least
        });
        let finished = work();
        is_done.store(true, Ordering::Relaxed);
        finished.map(|()| free - watcher.join().unwrap_or(free))
    })
}

//! The most memory that a piece of work holds beyond what was held when it began.

use std::alloc::System;

use peakmem_alloc::{INSTRUMENTED_SYSTEM, PeakMemAlloc, PeakMemAllocTrait};

use super::backend::BackendRef;
use crate::error::Result;

/// Resident memory would not do: it counts what the allocator keeps from an earlier run.
#[global_allocator]
static HEAP: &PeakMemAlloc<System> = &INSTRUMENTED_SYSTEM;

/// A device with no memory of its own uses the heap.
pub fn during(backend: BackendRef, work: impl FnOnce() -> Result<()>) -> Result<u64> {
    let before = backend.allocated();
    HEAP.reset_peak_memory();
    work()?;
    Ok(match before.zip(backend.allocated()) {
        Some((before, after)) => after.peak.saturating_sub(before.now),
        None => HEAP.get_peak_memory() as u64,
    })
}

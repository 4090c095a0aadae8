//! How much memory a run needs, and how much there is.

use indicatif::HumanBytes;
use sysinfo::{Process, ProcessesToUpdate, System};

use super::Runnable;
use crate::error::{Error, Result};

/// The tokenizer, thread stacks and the allocator's slack.
const OVERHEAD_BYTES: f64 = (192 << 20) as f64;

/// The most that a run holds at one time.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// Sequences that are decoded together.
    pub batch: usize,
    /// Positions in the longest sequence, with its output and a tree.
    pub positions: usize,
    /// Rows that go through an output head together.
    pub scored_rows: usize,
}

/// Mapped weights count in full: a target that does not stay resident is read from disk for every
/// token. Floats keep the sum from overflowing.
fn needed(models: &[Runnable], workload: Workload) -> u64 {
    let batch = workload.batch as f64;
    let positions = workload.positions as f64;
    let one_model = |runnable: &Runnable| {
        let (model, block) = (runnable.model, runnable.block);
        let tensors = runnable.tensors.by_name.values();
        let weights: f64 = tensors.map(|t| (t.bytes.end - t.bytes.start) as f64).sum();
        let cache_row = 2.0 * model.layers as f64 * (block.kv_heads * block.head_dim) as f64;
        let feature_row = (model.hidden * runnable.taps.len().max(1)) as f64;
        let scratch_row = (4 * block.intermediate + 8 * model.hidden) as f64;
        // Caches grow by doubling, features are copied once, and so are logits.
        let kept = 2.0 * batch * positions * (cache_row + feature_row);
        let logits = 2.0 * workload.scored_rows as f64 * model.vocab as f64;
        weights + 4.0 * (kept + positions * scratch_row + logits)
    };
    (OVERHEAD_BYTES + models.iter().map(one_model).sum::<f64>()) as u64
}

/// The least of free memory, the container's limit and the address-space limit.
fn available() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory();
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
    let process = system.process(pid);

    // A group's own "free" figure counts the page cache as used, though it can be reclaimed.
    let groups = [
        system.cgroup_limits(),
        process.and_then(Process::cgroup_limits),
    ];
    let in_groups = (groups.into_iter().flatten()).map(|g| g.total_memory.saturating_sub(g.rss));
    let mapped = process.map_or(0, Process::virtual_memory);
    let addressable = address_space_limit().map(|limit| limit.saturating_sub(mapped));
    let free = Some(system.available_memory()).filter(|bytes| *bytes > 0);
    in_groups.chain(addressable).chain(free).min()
}

fn address_space_limit() -> Option<u64> {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::As).current;
    #[cfg(not(unix))]
    None
}

/// Fails, before anything is downloaded or loaded, if the run would not fit.
pub fn require(models: &[Runnable], workload: Workload) -> Result<()> {
    let needed = needed(models, workload);
    match available() {
        Some(available) if available < needed => Err(Error::environment(format!(
            "too little memory: this run needs about {}, and {} is available",
            HumanBytes(needed),
            HumanBytes(available)
        ))
        .help(
            "this says nothing about the pair; use a larger machine, or `check`, which loads \
               no weights",
        )),
        _ => Ok(()),
    }
}

//! How much memory a run needs, and how much there is. Floats keep the sums from overflowing.

use indicatif::HumanBytes;
use sysinfo::{Process, ProcessesToUpdate, System};

use super::backend::BackendRef;
use super::probed_draft::ProbedDraft;
use super::rows::{CHUNK_ROWS, SCORED_ROWS};
use super::runnable::Runnable;
use super::weights::READ_AHEAD_BYTES;
use super::weights::spans::{self, LayerSpans};
use crate::checkpoint::format::Storage;
use crate::checkpoint::spec::{LatentSpec, Op};
use crate::error::{Error, Result};
use crate::source::Span;

/// The tokenizer, thread stacks and the allocator's slack.
const OVERHEAD_BYTES: f64 = (192 << 20) as f64;
const VALUE_BYTES: f64 = size_of::<f32>() as f64;

/// A sublayer holds its input, its output and the residual before and after, for every row of a pass.
pub const RESIDUAL_COPIES: f64 = 4.0;

/// The most that generation holds at one time.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// Sequences that are decoded together.
    pub batch: usize,
    /// Positions in the longest sequence, with its output and a tree.
    pub positions: usize,
    /// Rows that go through an output head together.
    pub scored_rows: usize,
}

/// In bytes.
#[derive(Clone, Copy, Default)]
pub struct Need {
    on_the_host: f64,
    /// A GPU holds codes in BF16.
    on_a_gpu: f64,
}

impl Need {
    /// Mapped weights count in full: a target that does not stay resident is read from disk for
    /// every token.
    pub fn to_generate(models: &[&Runnable], workload: Workload) -> Self {
        let one_model = |runnable: &&Runnable| {
            let hidden = (runnable.model.hidden * runnable.spec.streams()) as f64;
            let mut cache_row = 0.0;
            let mut recurrent_state = 0.0;
            for op in runnable.spec.ops() {
                match op {
                    Op::Attention(own) => {
                        cache_row += 2.0 * (own.heads.keys * own.heads.size) as f64
                    }
                    Op::SharedAttention(own) => cache_row += own.cache_row() as f64,
                    Op::Compressed(own) => cache_row += own.cache_row() as f64,
                    Op::GatedDeltaNet(own) => {
                        recurrent_state += own.recurrence.heads.state_size() as f64
                    }
                    Op::Mamba(own) => recurrent_state += own.recurrence.heads.state_size() as f64,
                    Op::Latent(own) => cache_row += own.cache_row() as f64,
                    Op::Listed(_) | Op::Mlp(_) | Op::Moe(_) | Op::PerLayerGate(_) => {}
                }
            }
            // Caches have spare rows, and hidden states are copied for the controls.
            let read =
                hidden * runnable.taps.len().max(1) as f64 + runnable.spec.shared_kv_size() as f64;
            let row = 1.25 * cache_row + 3.0 * read;
            let positions = workload.positions as f64;
            let kept = workload.batch as f64 * (positions * row + recurrent_state);
            Self::of_weights(runnable)
                .and(VALUE_BYTES * (kept + RESIDUAL_COPIES * positions * hidden))
                .and(scratch(runnable, workload.scored_rows))
        };
        let all = models
            .iter()
            .map(one_model)
            .fold(Self::default(), Self::plus);
        all.and(OVERHEAD_BYTES)
    }

    /// The most of three stages: a layer with what is read ahead, the last layer with the output head,
    /// and the draft. Of a mixture's experts, one is in memory at a time.
    pub fn to_probe(target: &Runnable, draft: &ProbedDraft, is_streamed: bool) -> Self {
        let mut layer = Self::default();
        let mut ahead = 0;
        for sublayers in &target.spec.layers {
            let spans = LayerSpans::new(&target.weights, sublayers);
            let experts = Span::total(&spans.experts);
            ahead = ahead.max(Span::total(&spans.dense) + experts.min(READ_AHEAD_BYTES));
            let dense = spans::dense_weights(&target.weights, sublayers);
            layer = layer.max(Self::of_all(dense.into_iter()));
        }
        let layer = layer.and(transposed(target).fold(0.0, f64::max));
        let head = Self::of_weight(target.head_storage());
        let ahead = Self {
            on_the_host: (u64::from(is_streamed) * ahead) as f64,
            on_a_gpu: 0.0,
        };
        let borrowed = if draft.borrows_head() {
            head
        } else {
            Self::default()
        };
        let drafting = Self::of_all(draft.resident.iter().copied()).plus(borrowed);
        let weights = layer.plus(ahead.max(head)).max(drafting);
        weights.and(OVERHEAD_BYTES + scratch(target, SCORED_ROWS))
    }

    pub fn and_bytes(self, bytes: u64) -> Self {
        self.and(bytes as f64)
    }

    /// With room for this many more of the target's hidden states.
    pub fn and_states(self, target: &Runnable, states: usize) -> Self {
        self.and(VALUE_BYTES * states as f64 * target.model.hidden as f64)
    }

    /// Both figures in words, if there is too little.
    pub fn shortfall(&self, backend: BackendRef) -> Result<Option<String>> {
        let (needed, available, place) = match backend.free_memory()? {
            Some(bytes) => (self.on_a_gpu as u64, Some(bytes), " on the GPU"),
            None => (self.on_the_host as u64, available_on_the_host(), ""),
        };
        Ok(available
            .filter(|available| *available < needed)
            .map(|available| {
                format!(
                    "needs about {}, and {} is available{place}",
                    HumanBytes(needed),
                    HumanBytes(available)
                )
            }))
    }

    /// Fails, before anything is downloaded or loaded, if the run would not fit.
    pub fn require(&self, backend: BackendRef) -> Result<()> {
        let help = "this says nothing about the pair; use a larger machine, or `check`, which loads no weights";
        self.shortfall(backend)?.map_or(Ok(()), |figures| {
            Err(Error::environment(format!("too little memory: this run {figures}")).help(help))
        })
    }

    /// A vision tower is not read, and does not count.
    fn of_weights(runnable: &Runnable) -> Self {
        Self::of_all(runnable.weights.values()).and(transposed(runnable).sum())
    }

    fn of_all<'a>(weights: impl Iterator<Item = &'a Storage> + Clone) -> Self {
        let each = weights.clone().map(Self::of_weight);
        // While a weight is repacked, its file's bytes and one more copy are in memory too.
        let repacked = weights.filter(|own| own.is_repacked());
        let largest = repacked.map(|own| own.values.size).max().unwrap_or(0);
        let repacking = Self {
            on_the_host: 2.0 * largest as f64,
            on_a_gpu: 0.0,
        };
        each.fold(repacking, Self::plus)
    }

    fn of_weight(storage: &Storage) -> Self {
        let on_a_gpu = match storage.scales {
            Some(_) => 2 * (storage.rows().len() * storage.values.columns) as u64,
            None => storage.values.size,
        };
        Self {
            on_the_host: storage.bytes_in_memory() as f64,
            on_a_gpu: on_a_gpu as f64,
        }
    }

    fn and(self, bytes: f64) -> Self {
        self.plus(Self {
            on_the_host: bytes,
            on_a_gpu: bytes,
        })
    }

    fn plus(self, other: Self) -> Self {
        Self {
            on_the_host: self.on_the_host + other.on_the_host,
            on_a_gpu: self.on_a_gpu + other.on_a_gpu,
        }
    }

    fn max(self, other: Self) -> Self {
        Self {
            on_the_host: self.on_the_host.max(other.on_the_host),
            on_a_gpu: self.on_a_gpu.max(other.on_a_gpu),
        }
    }
}

/// The bytes that each layer with latent attention adds to its weights.
fn transposed(runnable: &Runnable) -> impl Iterator<Item = f64> {
    let layers = runnable.spec.latent_attention();
    layers.map(|own| VALUE_BYTES * own.transposed_weights() as f64)
}

/// The bytes that one chunk of a pass needs while it lasts.
fn scratch(runnable: &Runnable, scored_rows: usize) -> f64 {
    let model = runnable.model;
    let of_latent = runnable
        .spec
        .latent_attention()
        .map(LatentSpec::scratch_row)
        .max();
    let widest = of_latent
        .unwrap_or(0)
        .max(4 * runnable.spec.intermediate_size());
    let row = (widest + 16 * model.hidden) as f64;
    let logits = 2.0 * scored_rows as f64 * model.output_vocab() as f64;
    VALUE_BYTES * (CHUNK_ROWS.max(scored_rows) as f64 * row + logits)
}

/// The least of free memory, the container's limit and the address-space limit.
fn available_on_the_host() -> Option<u64> {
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
    let in_groups = groups
        .into_iter()
        .flatten()
        .map(|g| g.total_memory.saturating_sub(g.rss));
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

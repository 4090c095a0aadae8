//! How much memory a run needs, and how much there is. Floats keep the sums from overflowing.

use indicatif::HumanBytes;
use sysinfo::{Process, ProcessesToUpdate, System};

use super::backend::BackendRef;
use super::backend::cpu::Cpu;
use super::backend::device::DeviceChoice;
use super::probed_draft::ProbedDraft;
use super::rows::{CHUNK_ROWS, SCORED_ROWS};
use super::runnable::Runnable;
use super::weights::READ_AHEAD_BYTES;
use super::weights::spans::{self, LayerSpans};
use crate::checkpoint::format::Storage;
use crate::checkpoint::spec::{LatentSpec, Op};
use crate::error::{Error, Result};
use crate::source::Span;
use crate::support::progress;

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
    on_a_gpu: f64,
    /// What the host still holds when a GPU runs the models.
    beside_a_gpu: f64,
}

/// Too little memory.
pub struct Shortfall {
    /// Both figures, as words that follow "this run".
    pub figures: String,
    pub is_on_the_gpu: bool,
}

impl Shortfall {
    pub const SEVERAL_GPUS: &str =
        "a model that needs several GPUs is tested on its own engine, with `--server`";

    fn of(needed: f64, available: Option<u64>, is_on_the_gpu: bool) -> Option<Self> {
        let available = available.filter(|available| *available < needed as u64)?;
        let [needed, available] = [needed as u64, available].map(HumanBytes);
        let place = if is_on_the_gpu { " on the GPU" } else { "" };
        Some(Self {
            figures: format!("needs about {needed}, and {available} is available{place}"),
            is_on_the_gpu,
        })
    }

    fn into_error(self) -> Error {
        let remedy = if self.is_on_the_gpu {
            format!(
                "free the GPU's memory, use a smaller batch or fewer tokens, or use `--device cpu`; {}",
                Self::SEVERAL_GPUS
            )
        } else {
            "use a larger machine, or `check`, which loads no weights".to_owned()
        };
        Error::environment(format!("too little memory: this run {}", self.figures))
            .help(format!("this says nothing about the pair; {remedy}"))
    }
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
            ..Self::default()
        };
        let borrowed = if draft.borrows_head() {
            head
        } else {
            Self::default()
        };
        let drafting = Self::of_all(draft.resident.iter().copied()).plus(borrowed);
        let weights = layer.plus(ahead.max(head)).max(drafting);
        let all = weights.and(OVERHEAD_BYTES + scratch(target, SCORED_ROWS));
        // Each layer passes through the host.
        Self {
            beside_a_gpu: all.on_the_host,
            ..all
        }
    }

    pub fn and_bytes(self, bytes: u64) -> Self {
        self.and(bytes as f64)
    }

    /// With room for this many more of the target's hidden states.
    pub fn and_states(self, target: &Runnable, states: usize) -> Self {
        self.and(VALUE_BYTES * states as f64 * target.model.hidden as f64)
    }

    pub fn shortfall(&self, backend: BackendRef) -> Result<Option<Shortfall>> {
        let on_the_host = |needed| Shortfall::of(needed, available_on_the_host(), false);
        Ok(match backend.free_memory()? {
            None => on_the_host(self.on_the_host),
            free => {
                Shortfall::of(self.on_a_gpu, free, true).or_else(|| on_the_host(self.beside_a_gpu))
            }
        })
    }

    /// What calls for a probe in place of this run. One on a GPU is much faster than generation on
    /// the CPU, which is therefore left for when the GPU has no room for `probe` either.
    pub fn shortfall_on(&self, choice: DeviceChoice, probe: &Self) -> Result<Option<Shortfall>> {
        let preferred = choice.open()?;
        if choice == DeviceChoice::Auto && probe.shortfall(preferred)?.is_some() {
            return self
                .shortfall(preferred)?
                .map_or(Ok(None), |_| self.shortfall(&Cpu));
        }
        self.shortfall(preferred)
    }

    /// Where the run fits. It fails before anything is downloaded or loaded.
    pub fn device(&self, choice: DeviceChoice) -> Result<BackendRef> {
        let preferred = choice.open()?;
        match self.shortfall(preferred)? {
            None => Ok(preferred),
            Some(own)
                if choice == DeviceChoice::Auto
                    && own.is_on_the_gpu
                    && self.shortfall(&Cpu)?.is_none() =>
            {
                progress::log(&format!(
                    "running on the CPU, since this run {}",
                    own.figures
                ));
                Ok(&Cpu)
            }
            Some(shortfall) => Err(shortfall.into_error()),
        }
    }

    pub fn require(&self, backend: BackendRef) -> Result<()> {
        self.shortfall(backend)?
            .map_or(Ok(()), |shortfall| Err(shortfall.into_error()))
    }

    /// A vision tower is not read, and does not count. Embeddings are looked up on the host.
    fn of_weights(runnable: &Runnable) -> Self {
        let mut all = Self::of_all(runnable.weights.values());
        let name = &runnable.spec.embed_tokens.name;
        if let Some(own) = runnable
            .weights
            .get(name)
            .filter(|_| runnable.output_head() != name)
        {
            all.on_a_gpu -= Self::of_weight(own).on_a_gpu;
        }
        let transposed: f64 = transposed(runnable).sum();
        all.beside_a_gpu += transposed;
        all.and(transposed)
    }

    fn of_all<'a>(weights: impl Iterator<Item = &'a Storage> + Clone) -> Self {
        let each = weights.clone().map(Self::of_weight);
        // While a weight is repacked, its file's bytes and one more copy are in memory too.
        let repacked = weights.filter(|own| own.is_repacked());
        let largest = repacked.map(|own| own.values.size).max().unwrap_or(0);
        let repacking = Self {
            on_the_host: 2.0 * largest as f64,
            on_a_gpu: 0.0,
            beside_a_gpu: 2.0 * largest as f64,
        };
        each.fold(repacking, Self::plus)
    }

    /// A GPU holds scales in `f32`. What was repacked has no file that the host could drop it for.
    fn of_weight(storage: &Storage) -> Self {
        let bytes = storage.bytes_in_memory() as f64;
        Self {
            on_the_host: bytes,
            on_a_gpu: bytes + storage.bytes_to_widen_scales() as f64,
            beside_a_gpu: if storage.is_repacked() { bytes } else { 0.0 },
        }
    }

    fn and(self, bytes: f64) -> Self {
        self.plus(Self {
            on_the_host: bytes,
            on_a_gpu: bytes,
            beside_a_gpu: 0.0,
        })
    }

    fn plus(self, other: Self) -> Self {
        self.combine(other, |a, b| a + b)
    }

    pub fn max(self, other: Self) -> Self {
        self.combine(other, f64::max)
    }

    fn combine(self, other: Self, both: fn(f64, f64) -> f64) -> Self {
        Self {
            on_the_host: both(self.on_the_host, other.on_the_host),
            on_a_gpu: both(self.on_a_gpu, other.on_a_gpu),
            beside_a_gpu: both(self.beside_a_gpu, other.beside_a_gpu),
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

//! An NVIDIA GPU as a backend: our own kernels, which sum in `f32` and are batch-invariant.

mod arguments;
mod attention;
mod buffers;
mod driver;
mod heads;
mod product;
mod ptx;
mod recurrence;
mod self_test;
#[cfg(test)]
pub mod tests;
mod tree;
mod weights;

use std::sync::{Arc, LazyLock};

use self::driver::Card;
pub use self::driver::Unusable;
use super::buffer::{Allocation, Buffer};
use super::cpu::Cpu;
use super::interface::{
    Allocated, AttentionArgs, Backend, BackendRef, Compaction, HeadRows, Index, Machine, Operand,
};
use super::recurrence::{Recurrence, StepInputs, Walk};
use super::rotation::Rotation;
use super::sample::Sampler;
use super::stored::Stored;
use super::top_k::Ranked;
use super::tree::{Candidates, Trees};
use super::verify::{Coins, Verified};
use crate::error::Result;
use crate::pair::TreeShape;
use crate::support::contain;

/// The first visible card, once every kernel has given the CPU's results on it.
pub fn open() -> std::result::Result<BackendRef, &'static Unusable> {
    static CARD: LazyLock<std::result::Result<BackendRef, Unusable>> = LazyLock::new(|| {
        // cudarc panics on a function that the driver lacks, and the self-test calls them all.
        contain::panics(|| {
            let card: BackendRef = Box::leak(Box::new(Card::open()?));
            self_test::run(card, 0).map_err(Unusable::Faulty)?;
            Ok(card)
        })
        .unwrap_or_else(|cause| Err(Unusable::Faulty(format!("the driver is unusable: {cause}"))))
    });
    CARD.as_ref().copied()
}

/// For a shape that only the CPU has a kernel for.
fn on_the_host<const N: usize>(
    buffers: [&Buffer; N],
    kernel: impl FnOnce([&Buffer; N]) -> Result<Buffer>,
) -> Result<Buffer> {
    let copies = buffers.iter().map(|buffer| buffer.copy_to(&Cpu));
    let copies = copies.collect::<Result<Vec<_>>>()?;
    kernel(std::array::from_fn(|at| &copies[at]))?.copy_to(buffers[0].device())
}

impl Backend for Card {
    fn machine(&self) -> Machine {
        self.machine.clone()
    }

    fn free_memory(&self) -> Result<Option<u64>> {
        self.free_bytes().map(Some)
    }

    fn allocated(&self) -> Option<Allocated> {
        Some(self.used_bytes())
    }

    fn synchronise(&self) -> Result<()> {
        self.wait()
    }

    fn place(&self, stored: Stored) -> Result<Option<Allocation>> {
        Ok(Some(Arc::new(self.place_matrix(stored)?)))
    }

    fn multiply(&self, inputs: &Buffer, matrices: &[Operand]) -> Result<Vec<Buffer>> {
        self.products(inputs, matrices)
    }

    fn multiply_heads(&self, inputs: &Buffer, matrix: &Operand, heads: HeadRows) -> Result<Buffer> {
        self.product(inputs, &[(product::placed(matrix)?, heads)])
    }

    fn normalise(&self, inputs: &Buffer, scale: &Buffer, epsilon: f32) -> Result<Buffer> {
        self.rms_norm(inputs, scale, epsilon)
    }

    fn rotate(&self, heads: &Buffer, angles: &Buffer, how: Rotation) -> Result<Buffer> {
        self.rope(heads, angles, how)
    }

    fn attend(&self, how: AttentionArgs, queries: &Buffer, cache: [&Buffer; 2]) -> Result<Buffer> {
        if attention::has_a_kernel(how.heads.size, how.value_size(queries, cache)?) {
            return self.attention(how, queries, cache);
        }
        on_the_host([queries, cache[0], cache[1]], |[queries, keys, values]| {
            Cpu.attend(how, queries, [keys, values])
        })
    }

    fn best_slots(&self, index: &Index, count: usize) -> Result<Vec<Vec<usize>>> {
        self.index(index, count)
    }

    fn convolve(&self, how: &Recurrence, inputs: &StepInputs) -> Result<Buffer> {
        self.steps(how, inputs)
    }

    fn recur(
        &self,
        how: &Recurrence,
        state: &Buffer,
        steps: &Buffer,
        walk: &Walk,
    ) -> Result<Buffer> {
        if how.heads.key_size <= recurrence::MOST_KEY_SIZE {
            return self.walk(how, state, steps, walk);
        }
        on_the_host([state, steps], |[copy, steps]| {
            let outputs = Cpu.recur(how, copy, steps, walk)?;
            state.write(&copy.copy_to(state.device())?)?;
            Ok(outputs)
        })
    }

    fn peak(&self, values: &Buffer) -> Result<f32> {
        self.peak_magnitude(values)
    }

    fn top_k(&self, logits: &Buffer, count: usize) -> Result<Vec<Vec<Ranked>>> {
        self.likeliest(logits, count)
    }

    fn build(&self, requests: &[Candidates], shape: TreeShape) -> Result<Trees> {
        self.build_trees(requests, shape)
    }

    fn verify(
        &self,
        trees: &Trees,
        logits: &Buffer,
        steps: usize,
        sampling: Option<(Sampler, &Coins)>,
    ) -> Result<Verified> {
        self.verify_trees(trees, logits, steps, sampling)
    }

    fn compact(&self, batch: &[Compaction]) -> Result<()> {
        self.compact_caches(batch)
    }
}

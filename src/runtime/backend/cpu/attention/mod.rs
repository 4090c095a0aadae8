//! Masked, grouped-query attention.
//!
//! A row reads the slots that it may see in ascending order and skips the rest. A tree node thus
//! sums exactly what the same token would in plain decoding, in the same order.

#![allow(unsafe_code)]

mod slots;
#[cfg(test)]
mod tests;

use self::slots::Slots;
use super::memory::Strided;
use crate::runtime::backend::interface::AttentionArgs;
use crate::runtime::backend::simd::instructions::{Instructions, Kernel};
use crate::runtime::backend::simd::lanes::Lanes;
use crate::runtime::backend::simd::vector::{exp, peak, sum_by};
use crate::runtime::backend::thread_pool;

/// One row's query heads that share a key head.
struct Task<'a> {
    queries: &'a [f32],
    out: &'a mut [f32],
    row: usize,
    key_head: usize,
}

/// What every task reads.
#[derive(Clone, Copy)]
struct Cache<'a> {
    how: AttentionArgs<'a>,
    keys: Strided<'a>,
    values: Strided<'a>,
    value_size: usize,
}

pub(super) fn attend(
    with: Instructions,
    how: AttentionArgs,
    queries: &[f32],
    [keys, values]: [Strided; 2],
) -> Vec<f32> {
    let heads = how.heads;
    let group = heads.queries / heads.keys;
    let value_size = values.shape[1] / heads.keys;
    let mut mixed = vec![0.0; queries.len() / heads.size * value_size];
    let groups = mixed
        .chunks_mut(group * value_size)
        .zip(queries.chunks(group * heads.size));
    let tasks = groups.enumerate().map(|(index, (out, queries))| Task {
        queries,
        out,
        row: index / heads.keys,
        key_head: index % heads.keys,
    });
    // One key head's slots then stay in a core's cache from row to row.
    let mut tasks: Vec<Task> = tasks.collect();
    tasks.sort_by_key(|task| task.key_head);
    let cache = Cache {
        how,
        keys,
        values,
        value_size,
    };
    thread_pool::for_each(&mut tasks, |task| with.run((task, cache)));
    mixed
}

impl Kernel for (&mut Task<'_>, Cache<'_>) {
    type Output = ();

    unsafe fn run<L: Lanes>(self) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            L::enter(
                #[inline(always)]
                || attend_row::<L>(self.0, self.1),
            )
        }
    }
}

/// # Safety
///
/// The CPU must have the instructions of `L`.
#[inline(always)]
unsafe fn attend_row<L: Lanes>(task: &mut Task, cache: Cache) {
    let heads = cache.how.heads;
    let seen = cache.how.visible.of(task.row);
    let of = |all, size| Slots::new(all, task.key_head, size, &seen);
    let group = task.queries.len() / heads.size;
    let stride = seen.len().max(1).next_multiple_of(4);
    let mut weights = vec![0.0; group * stride];
    // SAFETY: the caller's promise is passed on.
    unsafe { of(cache.keys, heads.size).score::<L>(task.queries, &mut weights) };
    for (head, scores) in (task.key_head * group..).zip(weights.chunks_exact_mut(stride)) {
        softmax(
            &mut scores[..seen.len()],
            cache.how,
            cache.how.sinks.get(head),
        );
    }
    // SAFETY: the caller's promise is passed on.
    unsafe { of(cache.values, cache.value_size).mix::<L>(&weights, task.out) };
}

#[inline(always)]
fn softmax(scores: &mut [f32], how: AttentionArgs, sink: Option<&f32>) {
    let mut scale = how.scale;
    if let Some(cap) = how.logit_cap {
        for score in &mut *scores {
            *score = cap * (*score * scale / cap).tanh();
        }
        scale = 1.0;
    }
    let sink = sink.map(|sink| sink / scale);
    let highest = peak(scores).max(sink.unwrap_or(f32::NEG_INFINITY));
    for score in &mut *scores {
        *score = exp((*score - highest) * scale);
    }
    let lost = sink.map_or(0.0, |sink| exp((sink - highest) * scale));
    let share = (sum_by(scores, |weight| weight) + lost).recip();
    for weight in scores {
        *weight *= share;
    }
}

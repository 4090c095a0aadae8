//! The scores of sparse attention's indexer, and the choice among them.

use super::memory::Strided;
use crate::runtime::backend::simd::instructions::vectorised;
use crate::runtime::backend::thread_pool;

const LANES: usize = 16;

pub(super) fn best_slots(
    [queries, head_weights, keys]: [Strided; 3],
    seen: impl Fn(usize) -> Vec<usize> + Sync,
    count: usize,
) -> Vec<Vec<usize>> {
    let mut tasks = Vec::from_iter((0..queries.shape[0]).map(|row| (row, Vec::new())));
    thread_pool::for_each(&mut tasks, |(row, best)| {
        let (queries, head_weights) = (queries.row(*row), head_weights.row(*row));
        *best = vectorised(
            #[inline(always)]
            || {
                best_of(
                    seen(*row),
                    count,
                    #[inline(always)]
                    |slot| score(queries, head_weights, keys.row(slot)),
                )
            },
        );
    });
    tasks.into_iter().map(|(_, best)| best).collect()
}

/// The `count` slots with the highest scores, ascending. Ties go to the earlier.
#[inline(always)]
pub fn best_of(slots: Vec<usize>, count: usize, score: impl Fn(usize) -> f32) -> Vec<usize> {
    if slots.len() <= count {
        return slots;
    }
    let mut scored = Vec::with_capacity(slots.len());
    for slot in slots {
        scored.push((score(slot), slot));
    }
    scored.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let mut best = Vec::from_iter(scored[..count].iter().map(|(_, slot)| *slot));
    best.sort_unstable();
    best
}

#[inline(always)]
fn score(queries: &[f32], head_weights: &[f32], key: &[f32]) -> f32 {
    let mut total = 0.0;
    for (query, weight) in queries.chunks_exact(key.len()).zip(head_weights) {
        total += weight * dot(query, key).max(0.0);
    }
    total
}

#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (a, a_rest) = a.as_chunks::<LANES>();
    let (b, b_rest) = b.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    sums.into_iter().chain(rest).sum()
}

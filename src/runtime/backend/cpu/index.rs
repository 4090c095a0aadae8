//! The scores of sparse attention's indexer, on the host.

use crate::runtime::backend::simd::instructions::vectorised;
use crate::runtime::backend::thread_pool;

const LANES: usize = 16;

/// For each row, the `count` best of the slots that it has `seen`, ascending. A slot's score is a
/// weighted sum of its key's positive products with the row's query heads. Ties go to the earlier.
pub fn best_slots(
    queries: &[Vec<f32>],
    head_weights: &[Vec<f32>],
    keys: &[f32],
    seen: impl Fn(usize) -> Vec<usize> + Sync,
    count: usize,
) -> Vec<Vec<usize>> {
    let mut tasks: Vec<_> = (0..queries.len()).map(|row| (row, Vec::new())).collect();
    thread_pool::for_each(&mut tasks, |(row, best)| {
        *best = seen(*row);
        if best.len() <= count {
            return;
        }
        let mut scored = Vec::with_capacity(best.len());
        vectorised(
            #[inline(always)]
            || {
                for slot in &*best {
                    scored.push((
                        score(&queries[*row], &head_weights[*row], keys, *slot),
                        *slot,
                    ));
                }
            },
        );
        scored.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        *best = scored[..count].iter().map(|(_, slot)| *slot).collect();
        best.sort_unstable();
    });
    tasks.into_iter().map(|(_, best)| best).collect()
}

#[inline(always)]
fn score(queries: &[f32], head_weights: &[f32], keys: &[f32], slot: usize) -> f32 {
    let size = queries.len() / head_weights.len();
    let key = &keys[slot * size..][..size];
    let mut total = 0.0;
    for (query, weight) in queries.chunks_exact(size).zip(head_weights) {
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

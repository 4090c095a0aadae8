//! Masked, grouped-query attention.
//!
//! A row reads the slots that it may see in ascending order and skips the rest. A tree node thus
//! sums exactly what the same token would in plain decoding, in the same order.

#![allow(unsafe_code)]

use crate::checkpoint::spec::Heads;
use crate::runtime::backend::interface::AttentionArgs;
use crate::runtime::backend::simd::instructions::{Instructions, Set};
use crate::runtime::backend::simd::lanes::{Lanes, Portable};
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
    keys: &'a [f32],
    values: &'a [f32],
    value_size: usize,
}

pub fn attend(
    with: Instructions,
    how: AttentionArgs,
    queries: &[f32],
    [keys, values]: [&[f32]; 2],
) -> Vec<f32> {
    let heads = how.heads;
    let group = heads.queries / heads.keys;
    let value_size = values.len() / (keys.len() / heads.size);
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
    // SAFETY: an `Instructions` is only made for a set that the CPU has.
    thread_pool::for_each(&mut tasks, |task| unsafe {
        match with.set() {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => avx512(task, cache),
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => avx2(task, cache),
            Set::Portable => by_heads::<Portable>(task, cache),
        }
    });
    mixed
}

/// # Safety
///
/// Here and below: the CPU must have the instructions.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx2,fma")]
unsafe fn avx512(task: &mut Task, cache: Cache) {
    // SAFETY: the caller's promise is passed on.
    unsafe { by_heads::<std::arch::x86_64::__m512>(task, cache) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
unsafe fn avx2(task: &mut Task, cache: Cache) {
    // SAFETY: the caller's promise is passed on.
    unsafe { by_heads::<std::arch::x86_64::__m256>(task, cache) }
}

/// Takes the heads three at a time, so that each key and value that is loaded serves several.
#[inline(always)]
unsafe fn by_heads<L: Lanes>(task: &mut Task, cache: Cache) {
    let Heads { keys, size, .. } = cache.how.heads;
    let mut seen = cache.how.visible.of(task.row);
    for slot in &mut seen {
        *slot = *slot * keys + task.key_head;
    }
    let starts = [(cache.keys, size), (cache.values, cache.value_size)].map(|(all, size)| {
        assert!(seen.iter().all(|head| (head + 1) * size <= all.len()));
        Vec::from_iter(seen.iter().map(|head| head * size))
    });
    let first_head = task.key_head * task.queries.len() / size;
    let parts = task
        .out
        .chunks_mut(3 * cache.value_size)
        .zip(task.queries.chunks(3 * size));
    for (first, (out, queries)) in (first_head..).step_by(3).zip(parts) {
        let sinks = cache.how.sinks.get(first..).unwrap_or_default();
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match queries.len() / size {
                1 => heads::<L, 1>(out, queries, cache, sinks, &starts),
                2 => heads::<L, 2>(out, queries, cache, sinks, &starts),
                _ => heads::<L, 3>(out, queries, cache, sinks, &starts),
            }
        }
    }
}

/// `starts` has where this key head's keys and its values begin, in each slot that the row sees.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "the loops are unrolled into registers"
)]
unsafe fn heads<L: Lanes, const H: usize>(
    out: &mut [f32],
    queries: &[f32],
    cache: Cache,
    sinks: &[f32],
    [starts, value_starts]: &[Vec<usize>; 2],
) {
    let size = cache.how.heads.size;
    let seen = starts.len();
    let stride = seen.next_multiple_of(4);
    let mut weights = vec![0.0; H * stride];
    let whole = size - size % L::COUNT;
    // Offsets are worked out before the inner loops, where checks for overflow would slow them.
    let by_head: [&[f32]; H] = std::array::from_fn(|h| &queries[h * size..]);

    for first in (0..seen).step_by(4) {
        // Past the last slot it is taken again, and those scores are dropped.
        let mut keys = [&[][..]; 4];
        for k in 0..4 {
            keys[k] = &cache.keys[starts[(first + k).min(seen - 1)]..][..size];
        }
        // SAFETY: the caller promises the instructions, and each load ends inside a head of `size`.
        unsafe {
            let mut sums = [[L::zero(); 4]; H];
            let mut column = 0;
            while column < whole {
                for k in 0..4 {
                    let key = L::load(keys[k].as_ptr().add(column));
                    for h in 0..H {
                        let query = L::load(by_head[h].as_ptr().add(column));
                        sums[h][k] = sums[h][k].add_product(query, key);
                    }
                }
                column = column.wrapping_add(L::COUNT);
            }
            for h in 0..H {
                weights[h * stride + first..][..4].copy_from_slice(&L::sums(sums[h]));
            }
        }
    }
    for (head, (scores, query)) in weights
        .chunks_exact_mut(stride)
        .zip(queries.chunks_exact(size))
        .enumerate()
    {
        for column in whole..size {
            for (score, start) in scores.iter_mut().zip(starts) {
                *score += query[column] * cache.keys[start + column];
            }
        }
        softmax(&mut scores[..seen], cache.how, sinks.get(head));
    }

    let size = cache.value_size;
    let whole = size - size % L::COUNT;
    let starts = value_starts;
    // SAFETY: the caller's promise is passed on.
    unsafe {
        let done = mix::<L, H, 4>(out, 0, cache, starts, &weights);
        mix::<L, H, 1>(out, done, cache, starts, &weights);
    }
    for (out, weights) in out.chunks_exact_mut(size).zip(weights.chunks_exact(stride)) {
        for column in whole..size {
            let terms = weights.iter().zip(starts);
            out[column] = terms
                .map(|(weight, start)| weight * cache.values[start + column])
                .sum();
        }
    }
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

/// Fills each head of `out` from `done` on, `V` vectors at a time. Returns how far it got.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "the loops are unrolled into registers"
)]
unsafe fn mix<L: Lanes, const H: usize, const V: usize>(
    out: &mut [f32],
    mut done: usize,
    cache: Cache,
    starts: &[usize],
    weights: &[f32],
) -> usize {
    let size = cache.value_size;
    let stride = weights.len() / H;
    let by_head: [&[f32]; H] = std::array::from_fn(|h| &weights[h * stride..][..starts.len()]);
    while done + V * L::COUNT <= size {
        // SAFETY: the caller promises the instructions and the slots, and each load and store ends
        // inside a head of `size`.
        unsafe {
            let mut sums = [[L::zero(); V]; H];
            for slot in 0..starts.len() {
                let values = cache.values.as_ptr().add(starts[slot]).add(done);
                for h in 0..H {
                    let weight = L::splat(by_head[h][slot]);
                    for v in 0..V {
                        let value = L::load(values.add(v * L::COUNT));
                        sums[h][v] = sums[h][v].add_product(weight, value);
                    }
                }
            }
            for h in 0..H {
                for v in 0..V {
                    sums[h][v].store(out.as_mut_ptr().add(h * size + done + v * L::COUNT));
                }
            }
        }
        done += V * L::COUNT;
    }
    done
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::backend::mask::{Mask, Visible};

    #[test]
    fn every_instruction_set_gives_the_definitions_result() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..200 {
            let keys = rng.usize(1..3);
            let rows = rng.usize(1..5);
            let earlier = rng.usize(..40);
            let heads = Heads {
                queries: keys * rng.usize(1..8),
                keys,
                size: 2 * rng.usize(1..70),
            };
            let size = heads.size;
            let slots = earlier + rows;
            let pending = if rng.bool() { rows as i32 } else { 0 };
            let parents: Vec<i32> = (0..pending).map(|row| rng.i32(-1..row)).collect();
            let mask = Mask {
                rows,
                slots,
                parents: &parents,
                window: rng.bool().then_some(5),
                block: 0,
            };
            let value_size = rng.usize(1..70);
            let counts = [
                rows * heads.queries * size,
                slots * keys * size,
                slots * keys * value_size,
                heads.queries * rng.usize(..2),
            ];
            let [q, k, v, sinks] = counts.map(|count| {
                (0..count)
                    .map(|_| 4.0 * rng.f32() - 2.0)
                    .collect::<Vec<_>>()
            });

            let how = AttentionArgs {
                heads,
                scale: heads.usual_scale(),
                logit_cap: rng.bool().then_some(2.0),
                sinks: &sinks,
                visible: Visible::Mask(mask),
            };
            let capped = |score: f64| how.logit_cap.map_or(score, |_| 2.0 * (score / 2.0).tanh());
            let mut expected = Vec::new();
            for (index, query) in q.chunks(size).enumerate() {
                let key_head = index % heads.queries / (heads.queries / keys);
                let starts = mask
                    .of(index / heads.queries)
                    .into_iter()
                    .map(|slot| (slot * keys + key_head) * size);
                let score = |start: usize| {
                    query
                        .iter()
                        .zip(&k[start..])
                        .map(|(q, k)| f64::from(q * k))
                        .sum::<f64>()
                };
                let weights: Vec<_> = starts
                    .map(|start| {
                        (
                            start / size * value_size,
                            capped(score(start) / (size as f64).sqrt()).exp(),
                        )
                    })
                    .collect();
                let sink = sinks
                    .get(index % heads.queries)
                    .map(|sink| f64::from(*sink).exp());
                let total: f64 = weights.iter().map(|(_, weight)| *weight).chain(sink).sum();
                expected.extend((0..value_size).map(|at| {
                    weights
                        .iter()
                        .map(|(start, w)| w / total * f64::from(v[start + at]))
                        .sum::<f64>()
                }));
            }
            for with in Instructions::available() {
                for (value, expected) in attend(with, how, &q, [&k, &v]).iter().zip(&expected) {
                    assert!(
                        (f64::from(*value) - expected).abs() < 1e-5,
                        "{with:?} {heads:?}"
                    );
                }
            }
        }
    }
}

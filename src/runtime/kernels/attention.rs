//! Rotary embedding and masked, grouped-query attention.
//!
//! A row reads the slots that it may see in ascending order and skips the rest. A tree node thus
//! sums exactly what the same token would in plain decoding, in the same order.

use rayon::prelude::*;

#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub queries: usize,
    pub keys: usize,
    pub size: usize,
}

/// The sine and cosine of each frequency at a position, worked out in `f32` as transformers does.
pub fn angles(position: usize, frequencies: &[f32]) -> Vec<(f32, f32)> {
    let angle = |frequency: &f32| (position as f32 * frequency).sin_cos();
    frequencies.iter().map(angle).collect()
}

/// Rotates every head of one row, pairing each value in a head's first half with one in its second.
pub fn rotate(row: &mut [f32], angles: &[(f32, f32)]) {
    for head in row.chunks_exact_mut(2 * angles.len()) {
        let (first, second) = head.split_at_mut(angles.len());
        for ((a, b), (sin, cos)) in first.iter_mut().zip(second).zip(angles) {
            (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
        }
    }
}

/// `keys` and `values` end with the slots of the query rows. `mask` has a row for each query row
/// and a column for each slot; without it attention is causal.
pub fn attend(
    heads: Heads,
    queries: &[f32],
    (keys, values): (&[f32], &[f32]),
    mask: Option<&[bool]>,
) -> Vec<f32> {
    let size = heads.size;
    let slot_width = heads.keys * size;
    let slots = keys.len() / slot_width;
    let earlier = slots - queries.len() / (heads.queries * size);
    let scale = (size as f32).powf(-0.5);

    let mut mixed = vec![0.0; queries.len()];
    let tasks = mixed.par_chunks_mut(size).zip(queries.par_chunks(size));
    (tasks.enumerate()).for_each_init(Vec::new, |scores, (index, (out, query))| {
        let (row, head) = (index / heads.queries, index % heads.queries);
        let offset = head / (heads.queries / heads.keys) * size;
        let at = |slot: usize| slot * slot_width + offset..slot * slot_width + offset + size;
        let visible = (0..=earlier + row).filter(|slot| mask.is_none_or(|m| m[row * slots + slot]));

        scores.clear();
        scores.extend(visible.map(|slot| (slot, dot(query, &keys[at(slot)]) * scale)));
        let peak = (scores.iter()).fold(f32::NEG_INFINITY, |peak, (_, score)| peak.max(*score));
        let mut total = 0.0;
        for &(slot, score) in scores.iter() {
            let weight = (score - peak).exp();
            total += weight;
            for (sum, value) in out.iter_mut().zip(&values[at(slot)]) {
                *sum += weight * value;
            }
        }
        out.iter_mut().for_each(|sum| *sum /= total);
    });
    mixed
}

/// Eight running sums, so that the compiler can use vectors without reordering anything.
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    sums.into_iter().chain(rest).sum()
}

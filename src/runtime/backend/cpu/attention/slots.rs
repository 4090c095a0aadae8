//! The two products of attention: queries times keys, and weights times values.
//!
//! Slots are taken in blocks that stay in the L1 cache, and heads three at a time, so that each key
//! and value that is loaded serves many. Offsets wrap, because checks for overflow would slow the
//! loops.

#![allow(unsafe_code)]
#![allow(
    clippy::needless_range_loop,
    reason = "the loops are unrolled into registers"
)]

use std::ptr::null;

use crate::runtime::backend::cpu::memory::Strided;
use crate::runtime::backend::simd::lanes::Lanes;

const BLOCK_VALUES: usize = 8192;
const HEADS: usize = 3;

/// One head's keys or values, in the slots that a row sees.
///
/// # Safety
///
/// For every unsafe method, the CPU must have the instructions of `L`.
#[derive(Clone, Copy)]
pub struct Slots<'a> {
    /// From the head in slot 0 on.
    all: &'a [f32],
    stride: usize,
    size: usize,
    seen: &'a [usize],
}

impl<'a> Slots<'a> {
    #[inline(always)]
    pub fn new(all: Strided<'a>, head: usize, size: usize, seen: &'a [usize]) -> Self {
        let (all, stride) = (&all.values[head * size..], all.stride);
        let last = seen.iter().fold(0, |last, slot| last.max(*slot));
        assert!(last * stride + size <= all.len());
        Self {
            all,
            stride,
            size,
            seen,
        }
    }

    /// `size` values can be read here.
    #[inline(always)]
    fn head(&self, slot: usize) -> *const f32 {
        self.all
            .as_ptr()
            .wrapping_add(slot.wrapping_mul(self.stride))
    }

    /// Each with the place of its first slot among those that are seen.
    #[inline(always)]
    fn blocks(self) -> impl Iterator<Item = (usize, Self)> {
        let slots = BLOCK_VALUES.div_ceil(self.size).next_multiple_of(4);
        let blocks = self.seen.chunks(slots).enumerate();
        blocks.map(move |(number, seen)| (number * slots, Self { seen, ..self }))
    }

    /// `scores` has a row for each query, with room for a multiple of four slots.
    #[inline(always)]
    pub unsafe fn score<L: Lanes>(self, queries: &[f32], scores: &mut [f32]) {
        let stride = scores.len() / (queries.len() / self.size);
        for (first, block) in self.blocks() {
            let rows = scores.chunks_mut(HEADS * stride);
            for (queries, scores) in queries.chunks(HEADS * self.size).zip(rows) {
                let scores = &mut scores[first..];
                // SAFETY: the caller's promise is passed on.
                unsafe {
                    match queries.len() / self.size {
                        1 => block.score_heads::<L, 1>(queries, scores, stride),
                        2 => block.score_heads::<L, 2>(queries, scores, stride),
                        _ => block.score_heads::<L, 3>(queries, scores, stride),
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn score_heads<L: Lanes, const H: usize>(
        self,
        queries: &[f32],
        scores: &mut [f32],
        stride: usize,
    ) {
        let whole = self.size - self.size % L::COUNT;
        assert!((H - 1) * stride + self.seen.len().next_multiple_of(4) <= scores.len());
        let (mut by_head, mut outs) = ([null(); H], [scores.as_mut_ptr(); H]);
        for h in 0..H {
            by_head[h] = queries[h * self.size..][..self.size].as_ptr();
            outs[h] = outs[h].wrapping_add(h * stride);
        }
        for four in self.seen.chunks(4) {
            // Past the last slot the first is taken again, and those scores are dropped.
            let mut keys = [null(); 4];
            for k in 0..4 {
                keys[k] = self.head(*four.get(k).unwrap_or(&four[0]));
            }
            // SAFETY: the caller promises the instructions, each load ends inside a head, and the
            // assertion covers the scores.
            unsafe {
                let mut sums = [[L::splat(0.0); 4]; H];
                let mut column = 0;
                while column < whole {
                    for k in 0..4 {
                        let key = L::load(keys[k].add(column));
                        for h in 0..H {
                            sums[h][k] =
                                sums[h][k].add_product(L::load(by_head[h].add(column)), key);
                        }
                    }
                    column = column.wrapping_add(L::COUNT);
                }
                for h in 0..H {
                    outs[h].cast::<[f32; 4]>().write(L::sums(sums[h]));
                    outs[h] = outs[h].add(4);
                }
            }
        }
        for column in whole..self.size {
            for h in 0..H {
                for (score, slot) in scores[h * stride..].iter_mut().zip(self.seen) {
                    *score +=
                        queries[h * self.size + column] * self.all[slot * self.stride + column];
                }
            }
        }
    }

    /// Adds to each head of `out` the values times its row of `weights`, slot after slot.
    #[inline(always)]
    pub unsafe fn mix<L: Lanes>(self, weights: &[f32], out: &mut [f32]) {
        let stride = weights.len() / (out.len() / self.size);
        for (first, block) in self.blocks() {
            let heads = out.chunks_mut(HEADS * self.size);
            for (weights, out) in weights.chunks(HEADS * stride).zip(heads) {
                let weights = &weights[first..];
                // SAFETY: the caller's promise is passed on.
                unsafe {
                    match out.len() / self.size {
                        1 => block.mix_heads::<L, 1>(weights, stride, out),
                        2 => block.mix_heads::<L, 2>(weights, stride, out),
                        _ => block.mix_heads::<L, 3>(weights, stride, out),
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn mix_heads<L: Lanes, const H: usize>(
        self,
        weights: &[f32],
        stride: usize,
        out: &mut [f32],
    ) {
        let mut by_head = [&[][..]; H];
        for h in 0..H {
            by_head[h] = &weights[h * stride..][..self.seen.len()];
        }
        // SAFETY: the caller's promise is passed on.
        let done = unsafe {
            let done = self.mix_vectors::<L, H, 4>(by_head, 0, out);
            self.mix_vectors::<L, H, 1>(by_head, done, out)
        };
        for column in done..self.size {
            for h in 0..H {
                for (weight, slot) in by_head[h].iter().zip(self.seen) {
                    out[h * self.size + column] += weight * self.all[slot * self.stride + column];
                }
            }
        }
    }

    /// From column `done` on, `V` vectors at a time. Returns how far it got.
    #[inline(always)]
    unsafe fn mix_vectors<L: Lanes, const H: usize, const V: usize>(
        self,
        weights: [&[f32]; H],
        mut done: usize,
        out: &mut [f32],
    ) -> usize {
        assert!(H * self.size <= out.len());
        while done + V * L::COUNT <= self.size {
            let out = out.as_mut_ptr().wrapping_add(done);
            let place = |h: usize| out.wrapping_add(h.wrapping_mul(self.size)).cast::<[L; V]>();
            // SAFETY: the caller promises the instructions, and each load and store ends inside a
            // head.
            unsafe {
                let mut sums = [[L::splat(0.0); V]; H];
                for h in 0..H {
                    sums[h] = place(h).read_unaligned();
                }
                for seen in 0..self.seen.len() {
                    let values = self.head(self.seen[seen]).add(done);
                    for v in 0..V {
                        let value = L::load(values.add(v * L::COUNT));
                        for h in 0..H {
                            sums[h][v] = sums[h][v].add_product(L::splat(weights[h][seen]), value);
                        }
                    }
                }
                for h in 0..H {
                    place(h).write_unaligned(sums[h]);
                }
            }
            done += V * L::COUNT;
        }
        done
    }
}

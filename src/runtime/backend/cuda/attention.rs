//! The launches of kernels/attention.cu, and the scores of sparse attention's indexer.

#![allow(unsafe_code)]

use cudarc::driver::DeviceRepr;

use super::arguments::{Argument, Grid, Rows, word};
use super::buffers::{aligned, rows};
use super::driver::Card;
use super::weights::QUAD;
use crate::error::Result;
use crate::runtime::backend::buffer::{Buffer, require_shapes};
use crate::runtime::backend::cpu::index::best_of;
use crate::runtime::backend::elementwise::Unary;
use crate::runtime::backend::interface::{AttentionArgs, Index};
use crate::runtime::backend::mask::Visible;
use crate::runtime::rows::{CHUNK_ROWS, chunks};

const THREADS: u32 = 256;
const SPAN: usize = 128;
/// Rows are taken a few at a time, so that their partial results take no more than this.
const SCRATCH_VALUES: usize = 16 << 20;

#[repr(C)]
struct Attention {
    queries: Rows,
    keys: Rows,
    values: Rows,
    partial: Rows,
    table: u64,
    heads: u32,
    group: u32,
    size: u32,
    value_size: u32,
    spans: u32,
    scale: f32,
    cap: f32,
    unused: u32,
}

// SAFETY: it is laid out as its namesake in the kernels.
unsafe impl DeviceRepr for Attention {}

pub fn has_a_kernel(key_size: usize, value_size: usize) -> bool {
    let are_whole_quads = key_size.is_multiple_of(QUAD) && value_size.is_multiple_of(QUAD);
    are_whole_quads && (1..=QUAD * THREADS as usize).contains(&value_size)
}

/// What `count` rows from `first` on see of `cache`, and the most slots that one of them does.
fn table(
    visible: Visible,
    first: usize,
    count: usize,
    cache: &Buffer,
) -> Result<(Vec<u32>, usize)> {
    let mut table = vec![0; 4 * count];
    let mut most = 0;
    for row in 0..count {
        let (run, rest) = visible.run_and_rest(first + row);
        let are_inside = run.end <= cache.rows() && rest.iter().all(|slot| *slot < cache.rows());
        require_shapes(are_inside, "a mask", &[cache])?;
        let seen = run.len() + rest.len();
        let own = [run.start, run.len(), table.len(), seen].map(word);
        table[4 * row..][..4].copy_from_slice(&own);
        table.extend(rest.into_iter().map(word));
        most = most.max(seen);
    }
    Ok((table, most))
}

impl Card {
    pub(super) fn attention(
        &self,
        how: AttentionArgs,
        queries: &Buffer,
        cache: [&Buffer; 2],
    ) -> Result<Buffer> {
        let (heads, device) = (how.heads, queries.device());
        let value_size = how.value_size(queries, cache)?;
        assert!(has_a_kernel(heads.size, value_size));
        let (queries, keys, values) = (aligned(queries)?, aligned(cache[0])?, aligned(cache[1])?);
        let group = heads.queries / heads.keys;
        let (kernel, together) = match (heads.keys, group) {
            (1, 5..) => ("latent_attention", 8),
            _ => ("attention", 4),
        };
        let sinks = Vec::from_iter(how.sinks.iter().map(|sink| sink.to_bits()));
        let sinks = (!sinks.is_empty()).then(|| self.table(sinks)).transpose()?;
        let sinks_address = sinks.as_ref().map_or(0, |sinks| sinks.address);

        let out = Buffer::unwritten(device, [queries.rows(), heads.queries * value_size])?;
        let of_a_span = value_size + 2;
        let of_a_row = heads.queries * how.visible.most().div_ceil(SPAN).max(1) * of_a_span;
        for (first, count) in chunks(out.rows(), (SCRATCH_VALUES / of_a_row).clamp(1, CHUNK_ROWS)) {
            let (table, most) = table(how.visible, first, count, &keys)?;
            let table = self.table(table)?;
            let spans = most.div_ceil(SPAN);
            let partial = Buffer::unwritten(device, [count * heads.queries * spans, of_a_span])?;
            let attention = Attention {
                queries: rows(&queries.narrow_rows(first, count)?)?,
                keys: rows(&keys)?,
                values: rows(&values)?,
                partial: rows(&partial)?,
                table: table.address,
                heads: word(heads.queries),
                group: word(group),
                size: word(heads.size),
                value_size: word(value_size),
                spans: word(spans),
                scale: how.scale,
                cap: how.logit_cap.unwrap_or(0.0),
                unused: 0,
            };
            let by_span = Grid {
                blocks: [spans, heads.keys * group.div_ceil(together), count],
                threads: THREADS,
            };
            let by_head = Grid::over(QUAD * value_size, [heads.queries, count]);
            let own = rows(&out.narrow_rows(first, count)?)?;
            let merged: [&dyn Argument; _] = [&attention, &sinks_address, &own];
            // SAFETY: the buffers were seen to have these heads and are aligned, the table's slots lie
            // inside the cache, and `partial` has a row for each span of each head of each row.
            unsafe {
                self.launch(kernel, by_span, &[&attention])?;
                self.launch("merge_spans", by_head, &merged)?;
            }
        }
        Ok(out)
    }

    /// The card scores every slot, and the host chooses, as it does among experts.
    pub(super) fn index(&self, index: &Index, count: usize) -> Result<Vec<Vec<usize>>> {
        let [slots, size] = index.keys.shape();
        let heads = index.head_weights.columns();
        let together = (SCRATCH_VALUES / (2 * heads * slots)).max(1);
        let mut best = Vec::new();
        for (first, height) in chunks(index.queries.rows(), together) {
            let queries = index.queries.narrow_rows(first, height)?.reshape(size)?;
            let products = self.product_of_buffers(&queries, index.keys)?;
            let positive = products.map(Unary::Relu)?.reshape(heads * slots)?;
            let scores = positive.mix(heads, &index.head_weights.narrow_rows(first, height)?)?;
            for (row, scores) in (first..).zip(scores.to_rows()?) {
                best.push(best_of((index.seen)(row), count, |slot| scores[slot]));
            }
        }
        Ok(best)
    }
}

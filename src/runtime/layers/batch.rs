//! The rows of one forward pass: the segments of several sequences, in chunks.

use std::collections::BTreeMap;

use super::rope;
use crate::checkpoint::spec::RopeSpec;
use crate::error::Result;
use crate::runtime::backend::mask::Mask;
use crate::runtime::backend::{BackendRef, Buffer};
use crate::runtime::rows::{self, CHUNK_ROWS};
use crate::runtime::state::{LayerState, Segment};

pub struct Batch<'a> {
    states: Vec<&'a mut [LayerState]>,
    chunks: Vec<Chunk<'a>>,
    /// Of each row, for layers that choose their experts by them.
    pub(super) tokens: &'a [u32],
    /// Of a block draft's pass, the rows in each block.
    pub(super) block: usize,
    /// All that a layer leaves for a later one, beside the residual: matrices of f32, with a row for
    /// each row of the batch. A streamed pass keeps nothing else of a finished layer.
    pub carried: BTreeMap<String, Buffer>,
}

/// Rows that go through a sublayer together.
#[derive(Default)]
pub struct Chunk<'a> {
    /// Of each sequence that has rows here, its number in the batch and their mask.
    parts: Vec<(usize, Mask<'a>)>,
    positions: Vec<usize>,
    /// Most layers share theirs with the one before.
    angles: Vec<(RopeSpec, Buffer)>,
}

/// A chunk, as one layer sees it.
pub struct Rows<'b, 'a> {
    chunk: &'b mut Chunk<'a>,
    states: &'b mut [&'a mut [LayerState]],
    layer: usize,
}

impl<'a> Batch<'a> {
    pub fn new(segments: impl IntoIterator<Item = Segment<'a>>) -> Self {
        let mut states = Vec::new();
        let mut chunks = vec![Chunk::default()];
        for (sequence, Segment { layers, mask }) in segments.into_iter().enumerate() {
            states.push(layers);
            for (first, rows) in rows::chunks(mask.rows, CHUNK_ROWS) {
                if chunks
                    .last()
                    .is_some_and(|last| last.positions.len() + rows > CHUNK_ROWS)
                {
                    chunks.push(Chunk::default());
                }
                let last = chunks.len() - 1;
                chunks[last].parts.push((sequence, mask.part(first, rows)));
                chunks[last]
                    .positions
                    .extend((first..first + rows).map(|row| mask.position(row)));
            }
        }
        Self {
            states,
            chunks,
            tokens: &[],
            block: 1,
            carried: BTreeMap::new(),
        }
    }

    pub fn with_tokens(self, tokens: &'a [u32]) -> Self {
        Self { tokens, ..self }
    }

    /// Takes its rows for blocks of this many, in each of which a row may see the later ones. No
    /// segment may be longer than a chunk.
    pub fn set_blocks(&mut self, rows: usize, sees_ahead: bool) {
        self.block = rows;
        for (_, mask) in self.chunks.iter_mut().flat_map(|chunk| &mut chunk.parts) {
            mask.block = if sees_ahead { rows } else { 0 };
        }
    }

    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.chunks
            .iter()
            .flat_map(|chunk| chunk.positions.iter().copied())
    }

    /// Whether its rows are a tree's, and are not committed as they are read.
    pub fn is_pending(&self) -> bool {
        self.chunks[0]
            .parts
            .iter()
            .any(|(_, mask)| !mask.parents.is_empty())
    }

    /// Gives each pending row the position of the committed row that it follows.
    pub fn hold_positions(&mut self) {
        for chunk in &mut self.chunks {
            let rows = chunk
                .parts
                .iter()
                .flat_map(|(_, mask)| (0..mask.rows).map(|row| mask.path(row).0 - 1));
            chunk.positions = rows.collect();
        }
    }

    /// Frees the state of a layer that will see no more of these sequences.
    pub fn forget(&mut self, layer: usize) {
        for state in &mut self.states {
            state[layer] = LayerState::default();
        }
    }

    /// Applies `op` to each chunk's rows of `inputs`, and joins the results.
    pub(super) fn map(
        &mut self,
        layer: usize,
        inputs: &Buffer,
        mut op: impl FnMut(&Buffer, Rows) -> Result<Buffer>,
    ) -> Result<Buffer> {
        let mut outputs = Vec::new();
        let mut first = 0;
        for chunk in &mut self.chunks {
            let inputs = inputs.narrow_rows(first, chunk.positions.len())?;
            first += chunk.positions.len();
            outputs.push(op(
                &inputs,
                Rows {
                    chunk,
                    states: &mut self.states,
                    layer,
                },
            )?);
        }
        Buffer::join_rows(&outputs)
    }
}

impl<'a> Rows<'_, 'a> {
    pub fn angles(&mut self, backend: BackendRef, rope: RopeSpec) -> Result<Buffer> {
        let Chunk {
            angles, positions, ..
        } = self.chunk;
        if let Some((_, known)) = angles.iter().find(|(other, _)| *other == rope) {
            return Ok(known.clone());
        }
        let new = rope::angles(rope, positions, backend)?;
        angles.push((rope, new.clone()));
        Ok(new)
    }

    /// Applies `op` to each sequence's state, its first row in the chunk and its mask.
    pub fn for_each_sequence<T>(
        &mut self,
        op: impl Fn(&mut LayerState, usize, Mask<'a>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut outputs = Vec::new();
        let mut first = 0;
        for (sequence, mask) in &self.chunk.parts {
            outputs.push(op(&mut self.states[*sequence][self.layer], first, *mask)?);
            first += mask.rows;
        }
        Ok(outputs)
    }
}

//! A block draft's forward pass. Each block is an anchor and masks, and attends to keys and values
//! that are made of the target's hidden states before the anchor.

use super::block::Block;
use super::correction::Correction;
use super::model::Draft;
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::layers::Batch;
use crate::runtime::state::SequenceState;

/// The blocks of one pass.
pub struct Blocks<'a> {
    /// Each sequence, and for each of its blocks the committed row that it follows, counted back
    /// from -1. A sequence's blocks have at most `CHUNK_ROWS` rows in all.
    pub sequences: Vec<(&'a mut SequenceState, Vec<i32>)>,
    /// The first token of each block.
    pub anchors: &'a [u32],
    /// The tokens that a block gives, which sets its size.
    pub drafted: usize,
    /// How many of those are wanted.
    pub scored: usize,
}

/// What a pass leaves, to be read one drafted position at a time.
pub struct Filled<'a> {
    correction: Option<&'a Correction>,
    /// Every block's row for the first drafted position, then for the second, and so on.
    states: Buffer,
    logits: Buffer,
    rows_read: usize,
    memory: Option<Buffer>,
}

impl Draft {
    /// It leaves the sequences as they were.
    pub fn fill<'a>(&self, block: &'a Block, mut blocks: Blocks) -> Result<Filled<'a>> {
        let size = block.size_for(blocks.drafted);
        let mut residual = block.embed((&self.embed_tokens, self.backend), blocks.anchors, size)?;
        let sequences = blocks.sequences.iter_mut();
        let mut batch =
            Batch::new(sequences.map(|(state, after)| state.branch(&chains(after, size))));
        for (number, layer) in self.layers.iter().enumerate() {
            batch.set_blocks(size, block.sees_ahead(number));
            residual = layer.forward(&residual, &mut batch)?;
        }
        let nothing = blocks
            .sequences
            .into_iter()
            .map(|(state, _)| (state, &[][..]));
        SequenceState::commit(self.backend, nothing)?;

        let places = (size - blocks.drafted..size).take(blocks.scored);
        let count = blocks.anchors.len();
        let picked = places.flat_map(|place| (0..count).map(move |number| number * size + place));
        let states = self.passed_on(residual.pick(&Vec::from_iter(picked))?)?;
        Ok(Filled {
            correction: block.correction.as_ref(),
            logits: self.logits(&states)?,
            states,
            rows_read: 0,
            memory: None,
        })
    }
}

/// The parents of a chain of `size` pending rows after each of these committed ones.
fn chains(after: &[i32], size: usize) -> Vec<i32> {
    let mut parents = Vec::new();
    for committed in after {
        let first = parents.len() as i32;
        parents.push(*committed);
        parents.extend((first..).take(size - 1));
    }
    parents
}

impl Filled<'_> {
    /// The logits of each block's next position, given the token before it.
    pub fn next_logits(&mut self, previous: &[u32]) -> Result<Buffer> {
        let logits = self.logits.narrow_rows(self.rows_read, previous.len())?;
        let states = self.states.narrow_rows(self.rows_read, previous.len())?;
        self.rows_read += previous.len();
        match self.correction {
            Some(correction) => correction.apply(&logits, &states, previous, &mut self.memory),
            None => Ok(logits),
        }
    }
}

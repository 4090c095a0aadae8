//! The draft's side of a round: catch up with what was accepted, then grow a tree of candidates.

use super::beam::Beam;
use super::draft_length::{DraftLengthPolicy, chain};
use super::observer::{Observer, Phase};
use crate::error::Result;
use crate::pair::TreeShape;
use crate::runtime::backend::Buffer;
use crate::runtime::backend::tree::{self, Candidates, Trees};
use crate::runtime::draft::{Block, Blocks, Draft};
use crate::runtime::rows::{self, CHUNK_ROWS};
use crate::runtime::state::SequenceState;

/// A draft, and the way in which it is used.
#[derive(Clone, Copy)]
pub struct Drafter<'a> {
    pub draft: &'a Draft,
    pub shape: TreeShape,
    /// Any but the default needs a chain.
    pub policy: DraftLengthPolicy<'a>,
    /// Sends every row through the output head, only to measure what that would cost.
    pub scores_every_row: bool,
}

/// For each node that is to be expanded, the draft's state after it, and its logits.
pub struct Frontier {
    states: Buffer,
    logits: Buffer,
}

/// What the draft knows of one request.
pub struct DraftSequence {
    state: SequenceState,
    /// Those that it has not yet read, the last being the next root.
    accepted_tokens: Vec<u32>,
    /// For each, a row of the target's hidden states at the position before.
    hidden_states: Vec<Buffer>,
    /// The position of the last.
    root_position: usize,
}

impl DraftSequence {
    pub fn accept(&mut self, tokens: &[u32], hidden_states: Buffer) {
        self.root_position += tokens.len();
        self.accepted_tokens.extend(tokens);
        self.hidden_states.push(hidden_states);
    }

    fn beam(&self) -> Beam {
        Beam::new(
            self.accepted_tokens[self.accepted_tokens.len() - 1],
            self.root_position,
        )
    }
}

impl<'a> Drafter<'a> {
    pub fn new(draft: &'a Draft, shape: TreeShape) -> Self {
        Self {
            draft,
            shape: draft.block().map_or(shape, |_| chain(shape.depth())),
            policy: DraftLengthPolicy::default(),
            scores_every_row: false,
        }
    }

    /// Reads a prompt, with the target's hidden state at each position and the token after it.
    pub fn prefill(
        &self,
        prompt: &[u32],
        hidden_states: &Buffer,
        root: u32,
    ) -> Result<DraftSequence> {
        let draft = self.draft;
        let mut state = draft.new_state();
        let earlier = &prompt[usize::from(draft.reads_hidden_states())..];
        if !earlier.is_empty() {
            let states = draft.prefill(earlier, hidden_states, &mut state)?;
            if self.scores_every_row {
                for (first, rows) in rows::chunks(earlier.len(), CHUNK_ROWS) {
                    draft.logits(&states.narrow_rows(first, rows)?)?;
                }
            }
        }
        Ok(DraftSequence {
            state,
            accepted_tokens: vec![root],
            hidden_states: vec![hidden_states.narrow_rows(prompt.len() - 1, 1)?],
            root_position: prompt.len(),
        })
    }

    /// A tree for each request, and the steps that were drafted. With no steps the trees are only
    /// their roots, and the accepted tokens wait for a later round.
    pub(super) fn draft_trees(
        &self,
        shape: TreeShape,
        batch: &mut [&mut DraftSequence],
        observer: &mut Observer,
    ) -> Result<(Trees, usize)> {
        if shape.steps == 0 {
            let roots: Vec<Candidates> = batch.iter().map(|own| own.beam().candidates).collect();
            return Ok((tree::build(&roots, shape), 0));
        }
        let roots = self.extend(batch)?;
        observer.end(Phase::DraftExtend)?;
        let (candidates, shape) = self.propose(roots, shape, batch)?;
        observer.end(Phase::Draft)?;
        let trees = self.draft.backend.build(&candidates, shape)?;
        observer.end(Phase::Tree)?;
        Ok((trees, shape.steps))
    }

    /// Draft-extend. Only each request's last row is a root, so no other needs the output head.
    /// A block draft has no state at its root before it drafts.
    pub fn extend(&self, batch: &mut [&mut DraftSequence]) -> Result<Option<Frontier>> {
        let mut tokens = Vec::new();
        let mut hidden_states = Vec::new();
        let mut last_rows = Vec::new();
        for sequence in batch.iter() {
            tokens.extend(&sequence.accepted_tokens);
            hidden_states.extend(&sequence.hidden_states);
            last_rows.push(tokens.len() - 1);
        }
        let draft = self.draft;
        let states = draft.states_from(&Buffer::join_rows(&hidden_states)?)?;
        let segments = batch
            .iter_mut()
            .map(|own| own.state.extend(own.accepted_tokens.len()));
        let every_state = draft.forward(&tokens, &states, segments)?;
        if draft.block().is_some() {
            return Ok(None);
        }
        let states = every_state.pick(&last_rows)?;
        let logits = if self.scores_every_row {
            draft.logits(&every_state)?.pick(&last_rows)?
        } else {
            draft.logits(&states)?
        };
        Ok(Some(Frontier { states, logits }))
    }

    /// The candidates of every request, and the shape that they came to.
    pub fn propose(
        &self,
        roots: Option<Frontier>,
        shape: TreeShape,
        batch: &mut [&mut DraftSequence],
    ) -> Result<(Vec<Candidates>, TreeShape)> {
        let mut beams: Vec<Beam> = batch.iter().map(|sequence| sequence.beam()).collect();
        let shape = match (self.draft.block(), roots) {
            (Some(block), _) => self.fill(block, shape, &mut beams, batch)?,
            (None, roots) => {
                let mut frontier = roots.expect("`extend` gives any other draft's");
                self.grow(shape, &mut beams, |depth, beams| {
                    if depth > 0 {
                        frontier = self.expand(&frontier.states, beams, depth, batch)?;
                    }
                    Ok(frontier.logits.clone())
                })?
            }
        };

        // The draft keeps none of its guesses: it reads the accepted ones again, with the target's states.
        let nothing = batch.iter_mut().map(|own| (&mut own.state, &[][..]));
        SequenceState::commit(self.draft.backend, nothing)?;
        for sequence in batch {
            sequence.accepted_tokens.clear();
            sequence.hidden_states.clear();
        }
        Ok((
            beams.into_iter().map(|beam| beam.candidates).collect(),
            shape,
        ))
    }

    /// Scores `topk` children of each of the `topk` best nodes of each level. `logits_at` gives the
    /// logits of the beams' frontiers, which are at that depth.
    fn grow(
        &self,
        shape: TreeShape,
        beams: &mut [Beam],
        mut logits_at: impl FnMut(usize, &[Beam]) -> Result<Buffer>,
    ) -> Result<TreeShape> {
        for depth in 0..shape.depth() {
            let confidences = beams.iter().map(|beam| beam.frontier[0].score);
            if depth > 0 && self.policy.gives_up(confidences) {
                return Ok(chain(depth));
            }
            let guesses = self.draft.best_of(&logits_at(depth, beams)?, shape.topk)?;
            let nodes = guesses.len() / beams.len();
            for (beam, guesses) in beams.iter_mut().zip(guesses.chunks(nodes)) {
                beam.grow(guesses, shape.topk);
            }
        }
        Ok(shape)
    }

    /// One pass fills a block after each root. The block is whole however little of it is wanted,
    /// since each position may see the later ones.
    fn fill(
        &self,
        block: &Block,
        shape: TreeShape,
        beams: &mut [Beam],
        batch: &mut [&mut DraftSequence],
    ) -> Result<TreeShape> {
        let roots = Vec::from_iter(beams.iter().map(|beam| beam.candidates.root));
        let blocks = Blocks {
            sequences: Vec::from_iter(batch.iter_mut().map(|own| (&mut own.state, vec![-1]))),
            anchors: &roots,
            drafted: self.shape.steps,
            scored: shape.steps,
        };
        let mut filled = self.draft.fill(block, blocks)?;
        self.grow(shape, beams, |depth, beams| match depth {
            0 => filled.next_logits(&roots),
            _ => filled.next_logits(&Vec::from_iter(beams.iter().flat_map(Beam::tokens))),
        })
    }

    /// Reads each beam's frontier at `depth`. `before` has the states of the frontiers before.
    fn expand(
        &self,
        before: &Buffer,
        beams: &[Beam],
        depth: usize,
        batch: &mut [&mut DraftSequence],
    ) -> Result<Frontier> {
        let nodes = before.rows() / beams.len();
        let mut parent_rows = Vec::new();
        for (request, beam) in beams.iter().enumerate() {
            parent_rows.extend(
                beam.frontier
                    .iter()
                    .map(|node| request * nodes + node.parent),
            );
        }
        let tokens: Vec<u32> = beams.iter().flat_map(Beam::tokens).collect();
        let segments = batch
            .iter_mut()
            .zip(beams)
            .map(|(own, beam)| own.state.branch(&beam.parents(depth)));
        let states = self
            .draft
            .forward(&tokens, &before.pick(&parent_rows)?, segments)?;
        Ok(Frontier {
            logits: self.draft.logits(&states)?,
            states,
        })
    }
}

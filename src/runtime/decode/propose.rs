//! The draft's side of a round: catch up with what was accepted, then grow a beam of candidates.

use candle_core::Tensor;

use super::draft_length::{DraftLengthPolicy, chain};
use crate::error::Result;
use crate::pair::TreeShape;
use crate::runtime::backend::top_k;
use crate::runtime::backend::tree::{Candidates, NONE};
use crate::runtime::draft::{Draft, Guess};
use crate::runtime::state::{KvCache, Segment};
use crate::runtime::{CHUNK_ROWS, chunks, pick_rows};

/// A draft, and the way in which it is used.
#[derive(Clone, Copy)]
pub struct Drafter<'a> {
    pub draft: &'a Draft,
    pub shape: TreeShape,
    /// Any but the default needs a chain.
    pub pace: DraftLengthPolicy<'a>,
    /// Sends every row through the output head, only to measure what that would cost.
    pub scores_every_row: bool,
}

/// For each request, the draft's state after the root, and its logits.
pub struct Seeds {
    states: Tensor,
    logits: Tensor,
}

/// What the draft knows of one request.
pub struct Drafting {
    cache: KvCache,
    /// The tokens that it has not yet read, the last being the next root.
    accepted_tokens: Vec<u32>,
    /// For each, a row of the target's features at the position before.
    features: Vec<Tensor>,
    /// The position of the last.
    root_position: usize,
}

/// One request's search.
struct Beam {
    candidates: Candidates,
    /// The draft's cache rows from before this round.
    prefix: usize,
    lanes: Vec<Lane>,
}

/// A candidate that the next step expands.
struct Lane {
    candidate: i32,
    score: f32,
    /// The lane of its parent, in the step before.
    parent: usize,
    /// The cache slots of its ancestors in this round and of itself.
    slots: Vec<usize>,
}

impl Drafting {
    pub fn accept(&mut self, accepted_tokens: Vec<u32>, features: Tensor) {
        self.root_position += accepted_tokens.len();
        self.accepted_tokens.extend(accepted_tokens);
        self.features.push(features);
    }
}

impl<'a> Drafter<'a> {
    pub fn new(draft: &'a Draft, shape: TreeShape) -> Self {
        Self {
            draft,
            shape,
            pace: DraftLengthPolicy::default(),
            scores_every_row: false,
        }
    }

    /// Takes in a prompt, with the target's features at each of its positions and the token after it.
    pub fn start(&self, prompt: &[u32], features: &Tensor, root: u32) -> Result<Drafting> {
        let (draft, mut cache) = (self.draft, self.draft.new_cache());
        let earlier = &prompt[usize::from(draft.reads_features())..];
        if !earlier.is_empty() {
            let states = draft.take_in(earlier, features, &mut cache)?;
            if self.scores_every_row {
                for (first, rows) in chunks(earlier.len(), CHUNK_ROWS) {
                    draft.logits(&states.narrow(0, first, rows)?)?;
                }
            }
        }
        Ok(Drafting {
            cache,
            accepted_tokens: vec![root],
            features: vec![features.narrow(0, prompt.len() - 1, 1)?],
            root_position: prompt.len(),
        })
    }

    /// Draft-extend. Only each request's last row seeds the round, so no other needs to go through the
    /// output head.
    pub fn extend(&self, batch: &mut [&mut Drafting]) -> Result<Seeds> {
        let (mut tokens, mut features, mut last_rows) = (Vec::new(), Vec::new(), Vec::new());
        for request in batch.iter() {
            tokens.extend(&request.accepted_tokens);
            features.extend(&request.features);
            last_rows.push(tokens.len() - 1);
        }
        let draft = self.draft;
        let states = draft.states_from(&Tensor::cat(&features, 0)?)?;
        let segments = batch
            .iter_mut()
            .map(|request| request.cache.causal(request.accepted_tokens.len()));
        let every_state = draft.forward(&tokens, &states, &mut segments.collect::<Vec<_>>())?;
        let states = pick_rows(&every_state, &last_rows)?;
        let logits = match self.scores_every_row {
            true => pick_rows(&draft.logits(&every_state)?, &last_rows)?,
            false => draft.logits(&states)?,
        };
        Ok(Seeds { states, logits })
    }

    /// Scores `topk` children of each of the `topk` best nodes of each level, for every request, and
    /// gives the shape that this came to. With no seeds nothing is drafted, and the accepted_tokens wait.
    pub fn propose(
        &self,
        seeds: Option<Seeds>,
        mut shape: TreeShape,
        batch: &mut [&mut Drafting],
    ) -> Result<(Vec<Candidates>, TreeShape)> {
        let mut beams: Vec<Beam> = batch.iter().map(|request| Beam::new(request)).collect();
        if let Some(seeds) = seeds {
            shape = self.search(seeds, shape, &mut beams, batch)?;
            for (request, beam) in batch.iter_mut().zip(&beams) {
                request.cache.truncate(beam.prefix);
                request.accepted_tokens.clear();
                request.features.clear();
            }
        }
        Ok((beams.into_iter().map(|b| b.candidates).collect(), shape))
    }

    fn search(
        &self,
        Seeds {
            mut states,
            mut logits,
        }: Seeds,
        shape: TreeShape,
        beams: &mut [Beam],
        batch: &mut [&mut Drafting],
    ) -> Result<TreeShape> {
        for depth in 1..=shape.depth() {
            let guesses = self.draft.best_of(&logits, shape.topk)?;
            let lanes = guesses.len() / beams.len();
            for (beam, guesses) in beams.iter_mut().zip(guesses.chunks(lanes)) {
                beam.grow(guesses, shape.topk, depth);
            }
            if depth == shape.depth() {
                break;
            }
            if self
                .pace
                .gives_up(beams.iter().map(|beam| beam.lanes[0].score))
            {
                return Ok(chain(depth));
            }

            let (mut tokens, mut parents) = (Vec::new(), Vec::new());
            for (request, beam) in beams.iter().enumerate() {
                tokens.extend(
                    beam.lanes
                        .iter()
                        .map(|lane| beam.candidates.tokens[lane.candidate as usize]),
                );
                parents.extend(beam.lanes.iter().map(|lane| request * lanes + lane.parent));
            }
            let masks: Vec<Vec<bool>> = beams.iter().map(|beam| beam.mask(depth)).collect();
            let segments =
                (batch.iter_mut().zip(&*beams).zip(&masks)).map(|((request, beam), mask)| {
                    Segment {
                        cache: &mut request.cache,
                        positions: vec![beam.prefix + depth - 1; shape.topk],
                        mask: Some(mask),
                    }
                });
            states = self.draft.forward(
                &tokens,
                &pick_rows(&states, &parents)?,
                &mut segments.collect::<Vec<_>>(),
            )?;
            logits = self.draft.logits(&states)?;
        }
        Ok(shape)
    }
}

impl Beam {
    fn new(request: &Drafting) -> Self {
        Self {
            candidates: Candidates {
                root: request.accepted_tokens[request.accepted_tokens.len() - 1],
                cached: request.root_position,
                ..Candidates::default()
            },
            prefix: request.cache.rows(),
            lanes: vec![Lane {
                candidate: NONE,
                score: 1.0,
                parent: 0,
                slots: Vec::new(),
            }],
        }
    }

    /// Adds each lane's guesses as the candidates at `depth`, and the best of them become the lanes.
    fn grow(&mut self, guesses: &[Vec<Guess>], topk: usize, depth: usize) {
        let (first, candidates) = (self.candidates.tokens.len(), &mut self.candidates);
        for (lane, guesses) in self.lanes.iter().zip(guesses) {
            candidates.parents.push(lane.candidate);
            candidates
                .tokens
                .extend(guesses.iter().map(|guess| guess.token));
            (candidates.scores).extend(guesses.iter().map(|guess| lane.score * guess.probability));
        }
        let best = top_k::best(&candidates.scores[first..], topk).into_iter();
        let lanes = best
            .zip(self.prefix + (depth - 1) * topk..)
            .map(|(child, slot)| Lane {
                candidate: (first + child) as i32,
                score: candidates.scores[first + child],
                parent: child / topk,
                slots: [&self.lanes[child / topk].slots[..], &[slot]].concat(),
            });
        self.lanes = lanes.collect();
    }

    /// Each lane sees the prefix and its own ancestors, whichever lanes those were in.
    fn mask(&self, depth: usize) -> Vec<bool> {
        let slots = self.prefix + depth * self.lanes.len();
        let sees = |lane: &Lane, slot: usize| slot < self.prefix || lane.slots.contains(&slot);
        let rows = self
            .lanes
            .iter()
            .map(|lane| (0..slots).map(move |slot| sees(lane, slot)));
        rows.flatten().collect()
    }
}

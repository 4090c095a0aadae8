//! The draft's side of a round: catch up with what was accepted, then grow a beam of candidates.

use candle_core::Tensor;

use super::cache::{KvCache, Segment};
use super::draft::Draft;
use super::kernels::top_k;
use super::kernels::tree::{Candidates, NONE};
use super::pick_rows;
use crate::error::Result;
use crate::pair::TreeShape;

pub struct Proposer<'a> {
    draft: &'a Draft,
    cache: KvCache,
    shape: TreeShape,
}

/// A candidate that the next step expands.
struct Lane {
    candidate: i32,
    score: f32,
    /// The cache slots of its ancestors in this round and of itself.
    slots: Vec<usize>,
}

impl<'a> Proposer<'a> {
    pub fn new(draft: &'a Draft, shape: TreeShape) -> Self {
        Self {
            draft,
            cache: draft.new_cache(),
            shape,
        }
    }

    /// Draft-extend. Returns the state of the last row alone: no other seeds the round, so no
    /// other needs to go through the output head.
    pub fn extend(&mut self, tokens: &[u32], features: &Tensor) -> Result<Tensor> {
        let states = self.draft.states_from(features)?;
        let rows = self.cache.causal(tokens.len());
        let states = self.draft.forward(tokens, &states, &mut [rows])?;
        Ok(states.narrow(0, tokens.len() - 1, 1)?)
    }

    /// Scores `topk` children of each of the `topk` best nodes of each level.
    pub fn propose(&mut self, mut states: Tensor, root: u32, cached: usize) -> Result<Candidates> {
        let topk = self.shape.topk;
        let prefix = self.cache.rows();
        let mut candidates = Candidates {
            root,
            cached,
            ..Candidates::default()
        };
        let mut beam = vec![Lane {
            candidate: NONE,
            score: 1.0,
            slots: Vec::new(),
        }];
        for depth in 1..=self.shape.depth() {
            let first = candidates.tokens.len();
            for (lane, guesses) in beam.iter().zip(self.draft.guess(&states, topk)?) {
                candidates.parents.push(lane.candidate);
                for guess in guesses {
                    candidates.tokens.push(guess.token);
                    candidates.scores.push(lane.score * guess.probability);
                }
            }
            if depth == self.shape.depth() {
                break;
            }

            let best = top_k::best(&candidates.scores[first..], topk);
            let parent_lanes: Vec<usize> = best.iter().map(|child| child / topk).collect();
            let next_lane = |(child, slot): (&usize, usize)| Lane {
                candidate: (first + child) as i32,
                score: candidates.scores[first + child],
                slots: [&beam[child / topk].slots[..], &[slot]].concat(),
            };
            beam = best
                .iter()
                .zip(self.cache.rows()..)
                .map(next_lane)
                .collect();

            let tokens: Vec<u32> = best.iter().map(|c| candidates.tokens[first + c]).collect();
            let mask = ancestor_mask(&beam, prefix, self.cache.rows() + beam.len());
            let rows = Segment {
                cache: &mut self.cache,
                positions: vec![prefix + depth - 1; beam.len()],
                mask: Some(&mask),
            };
            states =
                (self.draft).forward(&tokens, &pick_rows(&states, &parent_lanes)?, &mut [rows])?;
        }
        self.cache.keep(prefix, &[]);
        Ok(candidates)
    }
}

/// Each lane sees the prefix and its own ancestors, whichever lanes those were in.
fn ancestor_mask(beam: &[Lane], prefix: usize, slots: usize) -> Vec<bool> {
    let sees = |lane: &Lane, slot: usize| slot < prefix || lane.slots.contains(&slot);
    let rows = beam
        .iter()
        .map(|lane| (0..slots).map(move |slot| sees(lane, slot)));
    rows.flatten().collect()
}

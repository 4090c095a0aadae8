//! Times the phases of speculative decoding and keeps its statistics, so that the loop need not.

use std::time::Instant;

use super::generation::{Generation, Round};
use crate::error::Result;
use crate::runtime::backend::tree::Trees;
use crate::runtime::backend::verify::Verified;
use crate::runtime::backend::{BackendRef, Buffer};

#[derive(Clone, Copy)]
pub enum Phase {
    Prefill,
    DraftPrefill,
    Policy,
    DraftExtend,
    Draft,
    Tree,
    Verify,
}

pub struct Observer {
    backend: BackendRef,
    started: Instant,
    phase_started: Instant,
    /// Of all the requests so far, which decoding time leaves out.
    prefill_seconds: f64,
    /// The numbers of the requests that the present phases serve.
    running: Vec<usize>,
    generations: Vec<Generation>,
    /// What the draft was given of each request, where a replay will need it.
    pub hidden_states: Option<Vec<Vec<Buffer>>>,
}

impl Observer {
    pub fn new(backend: BackendRef, requests: usize, keeps_hidden_states: bool) -> Self {
        Self {
            backend,
            started: Instant::now(),
            phase_started: Instant::now(),
            prefill_seconds: 0.0,
            running: Vec::new(),
            generations: vec![Generation::default(); requests],
            hidden_states: keeps_hidden_states.then(|| vec![Vec::new(); requests]),
        }
    }

    /// Work begins on these requests.
    pub fn begin(&mut self, running: impl IntoIterator<Item = usize>) {
        self.running = running.into_iter().collect();
        self.phase_started = Instant::now();
    }

    /// Gives the time since the last phase ended to this one, for each running request.
    pub fn end(&mut self, phase: Phase) -> Result<()> {
        // A GPU works behind the host's back.
        self.backend.synchronise()?;
        let began = std::mem::replace(&mut self.phase_started, Instant::now());
        for number in &self.running {
            let generation = &mut self.generations[*number];
            *match phase {
                Phase::Prefill => &mut generation.prefill_seconds,
                Phase::DraftPrefill => &mut generation.draft_prefill_seconds,
                Phase::Policy => &mut generation.policy_seconds,
                Phase::DraftExtend => &mut generation.extend_seconds,
                Phase::Draft => &mut generation.draft_seconds,
                Phase::Tree => &mut generation.tree_seconds,
                Phase::Verify => &mut generation.verify_seconds,
            } += (self.phase_started - began).as_secs_f64();
        }
        Ok(())
    }

    pub fn first_token(&mut self, number: usize, token: u32, hidden_states: &Buffer) {
        let generation = &mut self.generations[number];
        generation.first_token_seconds = self.started.elapsed().as_secs_f64();
        self.prefill_seconds += generation.prefill_seconds;
        self.emitted(number, &[token], hidden_states);
    }

    /// The request at `place` in the batch has emitted these of its verified tokens.
    pub fn round(
        &mut self,
        place: usize,
        trees: &Trees,
        verified: &Verified,
        tokens: &[u32],
        hidden_states: &Buffer,
    ) {
        let number = self.running[place];
        let generation = &mut self.generations[number];
        let accepted = tokens.len() - 1;
        let nodes = place * trees.draft_tokens..(place + 1) * trees.draft_tokens;
        let parents = trees.parent[nodes.clone()].iter();
        generation.rounds.push(Round {
            at: generation.output_ids.len() - 1,
            parents: parents
                .map(|parent| usize::try_from(*parent).ok())
                .collect(),
            path: verified.path(place)[..=accepted]
                .iter()
                .map(|node| node - nodes.start)
                .collect(),
            tokens: trees.tokens[nodes].to_vec(),
        });
        generation.accepted.push(accepted);
        generation.drafted += trees.draft_tokens - 1;
        self.emitted(number, tokens, hidden_states);
    }

    fn emitted(&mut self, number: usize, tokens: &[u32], hidden_states: &Buffer) {
        let generation = &mut self.generations[number];
        generation.output_ids.extend(tokens);
        generation.decode_seconds = self.started.elapsed().as_secs_f64() - self.prefill_seconds;
        if let Some(kept) = &mut self.hidden_states {
            kept[number].push(hidden_states.clone());
        }
    }

    /// The last round may have gone past the limit.
    pub fn finish(mut self, max_new_tokens: usize) -> Vec<Generation> {
        for generation in &mut self.generations {
            generation.output_ids.truncate(max_new_tokens);
        }
        self.generations
    }
}

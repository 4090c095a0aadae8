//! The target's side of a round: the model itself, or a replay of what it wrote.

use fastrand::Rng;

use super::choice::{choose, toss};
use super::request::Request;
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::backend::sample::Sampler;
use crate::runtime::backend::tree::Trees;
use crate::runtime::backend::verify::{self, Coins, Verified};
use crate::runtime::decoder::Decoder;
use crate::runtime::state::SequenceState;

pub trait Verifier {
    /// What it keeps for one request.
    type Sequence;
    /// For the request with this number: the token after its prompt, and the hidden states at each of
    /// the prompt's positions.
    fn prefill(&self, number: usize, request: Request) -> Result<(Self::Sequence, u32, Buffer)>;
    /// Finds each tree's path and keeps it as history. Gives the hidden states along each.
    fn verify(
        &self,
        batch: &mut [&mut Self::Sequence],
        trees: &Trees,
        steps: usize,
    ) -> Result<(Verified, Vec<Buffer>)>;
    /// The target's final state from which it chose the newest token.
    fn last_state(_: &Self::Sequence) -> Option<&Buffer> {
        None
    }
}

pub struct TargetVerifier<'a> {
    pub target: &'a Decoder,
    pub sampler: Option<Sampler>,
}

pub struct TargetSequence {
    state: SequenceState,
    pub rng: Rng,
    last_state: Buffer,
}

impl Verifier for TargetVerifier<'_> {
    type Sequence = TargetSequence;

    fn prefill(&self, _: usize, request: Request) -> Result<(TargetSequence, u32, Buffer)> {
        let mut state = self.target.new_state();
        let mut rng = Rng::with_seed(request.seed);
        let (logits, pass) = self
            .target
            .prefill(request.prompt, &mut state, &self.target.taps)?;
        let coins = toss([&mut rng], 1);
        let choices = choose(self.target.backend, &logits, self.sampler.zip(Some(&coins)))?;
        let sequence = TargetSequence {
            state,
            rng,
            last_state: pass.states.pick(&[request.prompt.len() - 1])?,
        };
        Ok((sequence, choices[0].token, pass.hidden_states()?))
    }

    fn last_state(sequence: &TargetSequence) -> Option<&Buffer> {
        Some(&sequence.last_state)
    }

    fn verify(
        &self,
        batch: &mut [&mut TargetSequence],
        trees: &Trees,
        steps: usize,
    ) -> Result<(Verified, Vec<Buffer>)> {
        let coins = toss(
            batch.iter_mut().map(|sequence| &mut sequence.rng),
            trees.draft_tokens,
        );
        self.verify_with(&coins, batch, trees, steps)
    }
}

impl TargetVerifier<'_> {
    pub fn verify_with(
        &self,
        coins: &Coins,
        batch: &mut [&mut TargetSequence],
        trees: &Trees,
        steps: usize,
    ) -> Result<(Verified, Vec<Buffer>)> {
        let target = self.target;
        let size = trees.draft_tokens;
        let each = batch.iter_mut().zip(trees.parent.chunks(size));
        let segments = each.map(|(sequence, parents)| sequence.state.branch(parents));
        let pass = target.forward(&trees.tokens, segments, &target.taps)?;
        let logits = target.embeddings.lm_head.forward(&pass.states)?;
        let verified =
            target
                .backend
                .verify(trees, &logits, steps, self.sampler.zip(Some(coins)))?;

        let hidden_states = pass.hidden_states()?;
        let mut paths: Vec<Vec<usize>> = Vec::new();
        let mut along = Vec::new();
        for (request, sequence) in batch.iter_mut().enumerate() {
            let places = verified.path(request);
            sequence.last_state = pass.states.narrow_rows(places[places.len() - 1], 1)?;
            along.push(hidden_states.pick(&places)?);
            paths.push(places.iter().map(|place| place % size).collect());
        }
        let each = batch.iter_mut().zip(&paths);
        SequenceState::commit(
            target.backend,
            each.map(|(own, path)| (&mut own.state, &path[..])),
        )?;
        Ok((verified, along))
    }
}

/// What the target wrote after a prompt, and what a draft read on the way.
#[derive(Clone, Debug)]
pub struct Transcript {
    /// The prompt and then the output.
    pub tokens: Vec<u32>,
    /// A row for each token but the last, or more.
    pub hidden_states: Buffer,
}

impl Transcript {
    /// The same text, with every position given the hidden states of a random one.
    pub fn with_shuffled_hidden_states(&self, rng: &mut Rng) -> Result<Self> {
        let mut order: Vec<usize> = (0..self.tokens.len() - 1).collect();
        rng.shuffle(&mut order);
        Ok(Self {
            tokens: self.tokens.clone(),
            hidden_states: self.hidden_states.pick(&order)?,
        })
    }
}

/// A drafted token is accepted just when it is the one that the target emits, greedy or sampled. So
/// transcripts can stand in for the target, and a control costs no pass of it.
pub struct Replay<'a>(pub &'a [Transcript]);

impl<'a> Verifier for Replay<'a> {
    type Sequence = &'a Transcript;

    fn prefill(&self, number: usize, request: Request) -> Result<(&'a Transcript, u32, Buffer)> {
        let transcript = &self.0[number];
        let length = request.prompt.len();
        Ok((
            transcript,
            transcript.tokens[length],
            transcript.hidden_states.narrow_rows(0, length)?,
        ))
    }

    fn verify(
        &self,
        batch: &mut [&mut &'a Transcript],
        trees: &Trees,
        steps: usize,
    ) -> Result<(Verified, Vec<Buffer>)> {
        // A transcript ends early only at a stop token, and what follows that is never emitted.
        let verified = verify::walk(trees, steps, |place, _| {
            let tokens = &batch[place / trees.draft_tokens].tokens;
            tokens[(trees.positions[place] + 1).min(tokens.len() - 1)]
        });
        let along = |(request, transcript): (usize, &&mut &Transcript)| {
            let positions = verified
                .path(request)
                .into_iter()
                .map(|place| trees.positions[place]);
            let picked: Vec<usize> = positions
                .map(|at| at.min(transcript.tokens.len() - 2))
                .collect();
            transcript.hidden_states.pick(&picked)
        };
        let along = batch.iter().enumerate().map(along).collect::<Result<_>>()?;
        Ok((verified, along))
    }
}

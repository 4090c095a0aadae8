//! The target's side of a round: the model itself, or a replay of what it wrote.

use candle_core::Tensor;
use fastrand::Rng;

use super::{Request, choose, toss};
use crate::error::Result;
use crate::runtime::backend::sample::Sampler;
use crate::runtime::backend::tree::Trees;
use crate::runtime::backend::verify::{self, Coins, Verified};
use crate::runtime::decoder::Decoder;
use crate::runtime::pick_rows;
use crate::runtime::state::{KvCache, Segment};

pub trait Verifier {
    /// What it keeps for one request.
    type Sequence;
    /// For the request with this number: the token after its prompt, and the features at each of
    /// the prompt's positions.
    fn prefill(&self, number: usize, request: Request) -> Result<(Self::Sequence, u32, Tensor)>;
    /// Finds each tree's path and keeps it as history. Gives the features along each.
    fn verify(
        &self,
        batch: &mut [&mut Self::Sequence],
        trees: &Trees,
        steps: usize,
    ) -> Result<(Verified, Vec<Tensor>)>;
    /// The target's final state from which it chose the newest token.
    fn last_state(_: &Self::Sequence) -> Option<&Tensor> {
        None
    }
}

pub struct TargetVerifier<'a> {
    pub target: &'a Decoder,
    pub sampler: Option<Sampler>,
}

pub struct TargetSequence {
    cache: KvCache,
    pub rng: Rng,
    last_state: Tensor,
}

impl Verifier for TargetVerifier<'_> {
    type Sequence = TargetSequence;

    fn prefill(&self, _: usize, request: Request) -> Result<(TargetSequence, u32, Tensor)> {
        let (mut cache, mut rng) = (self.target.new_cache(), Rng::with_seed(request.seed));
        let (logits, pass) =
            (self.target).prefill(request.prompt, &mut cache, &self.target.taps)?;
        let coins = toss([&mut rng], 1);
        let choices = choose(
            &self.target.ends.head,
            &logits,
            self.sampler.zip(Some(&coins)),
        )?;
        let sequence = TargetSequence {
            cache,
            rng,
            last_state: pick_rows(&pass.states, &[request.prompt.len() - 1])?,
        };
        Ok((sequence, choices[0].token, pass.features()?))
    }

    fn last_state(sequence: &TargetSequence) -> Option<&Tensor> {
        Some(&sequence.last_state)
    }

    fn verify(
        &self,
        batch: &mut [&mut TargetSequence],
        trees: &Trees,
        steps: usize,
    ) -> Result<(Verified, Vec<Tensor>)> {
        let coins = toss(
            batch.iter_mut().map(|sequence| &mut sequence.rng),
            trees.width,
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
    ) -> Result<(Verified, Vec<Tensor>)> {
        let (target, width) = (self.target, trees.width);
        let mut caches: Vec<&mut KvCache> = batch.iter_mut().map(|s| &mut s.cache).collect();
        let mut masks = &trees.mask[..];
        let segments =
            caches
                .iter_mut()
                .zip(trees.positions.chunks(width))
                .map(|(cache, positions)| Segment {
                    mask: masks.split_off(..width * (cache.rows() + width)),
                    positions: positions.to_vec(),
                    cache,
                });
        let pass = target.forward(&trees.tokens, &mut segments.collect::<Vec<_>>())?;
        let logits = target.ends.head.forward(&pass.states)?;
        let verified = target
            .on
            .verify(trees, &logits, steps, self.sampler.zip(Some(coins)))?;

        let features = pass.features()?;
        let (mut paths, mut along) = (Vec::<Vec<usize>>::new(), Vec::new());
        for places in (0..caches.len()).map(|request| verified.path(request)) {
            along.push(pick_rows(&features, &places)?);
            paths.push(places.iter().map(|place| place % width).collect());
        }
        KvCache::keep_paths(target.on, &mut caches, width, &paths)?;
        for ((first, path), sequence) in (0..).step_by(width).zip(&paths).zip(batch) {
            sequence.last_state = pass.states.narrow(0, first + path[path.len() - 1], 1)?;
        }
        Ok((verified, along))
    }
}

/// What the target wrote after a prompt, and what a draft read on the way.
#[derive(Clone, Debug)]
pub struct Transcript {
    /// The prompt and then the output.
    pub tokens: Vec<u32>,
    /// A row for each token but the last, or more.
    pub features: Tensor,
}

impl Transcript {
    /// The same text, with every position given the features of a random one.
    pub fn with_shuffled_features(&self, rng: &mut Rng) -> Result<Self> {
        let mut order: Vec<usize> = (0..self.tokens.len() - 1).collect();
        rng.shuffle(&mut order);
        Ok(Self {
            tokens: self.tokens.clone(),
            features: pick_rows(&self.features, &order)?,
        })
    }
}

/// A drafted token is accepted just when it is the one that the target emits, greedy or sampled. So
/// transcripts can stand in for the target, and a control costs no pass of it.
pub struct Replay<'a>(pub &'a [Transcript]);

impl<'a> Verifier for Replay<'a> {
    type Sequence = &'a Transcript;

    fn prefill(&self, number: usize, request: Request) -> Result<(&'a Transcript, u32, Tensor)> {
        let (transcript, length) = (&self.0[number], request.prompt.len());
        Ok((
            transcript,
            transcript.tokens[length],
            transcript.features.narrow(0, 0, length)?,
        ))
    }

    fn verify(
        &self,
        batch: &mut [&mut &'a Transcript],
        trees: &Trees,
        steps: usize,
    ) -> Result<(Verified, Vec<Tensor>)> {
        // A transcript ends early only at a stop token, and what follows that is never emitted.
        let verified = verify::walk(trees, steps, |place, _| {
            let tokens = &batch[place / trees.width].tokens;
            tokens[(trees.positions[place] + 1).min(tokens.len() - 1)]
        });
        let along = |(request, transcript): (usize, &&mut &Transcript)| {
            let positions = verified
                .path(request)
                .into_iter()
                .map(|place| trees.positions[place]);
            let rows: Vec<usize> = positions
                .map(|at| at.min(transcript.tokens.len() - 2))
                .collect();
            pick_rows(&transcript.features, &rows)
        };
        let along = batch.iter().enumerate().map(along).collect::<Result<_>>()?;
        Ok((verified, along))
    }
}

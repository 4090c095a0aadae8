//! What a block draft has beside its layers, and the ways in which that can be misread.

use std::iter::{once, repeat_n};

use super::correction::Correction;
use crate::checkpoint::spec::BlockSpec;
use crate::error::Result;
use crate::runtime::backend::{BackendRef, Buffer};
use crate::runtime::layers::{linear, norm};
use crate::runtime::runnable::{BlockLaunch, Runnable};
use crate::runtime::weights::{Linear, RmsNorm, Table, WeightStore};

/// A fault shows by the third token of a block, and later ones are mostly noise.
const MOST_JUDGED: usize = 3;

#[derive(Clone)]
pub struct Block {
    fc: Linear,
    pub(super) hidden_norm: RmsNorm,
    pub(super) correction: Option<Correction>,
    /// The tokens that a block of the pair's tree gives.
    pub drafted: usize,
    /// The search for a fix judges this many of them, whatever size it gives the block.
    pub judged: usize,
    anchor_predicts: bool,
    /// For each layer, whether it is causal and whether it has a window.
    attention: Vec<(bool, bool)>,
    mask_token: u32,
    mask_embedding: Option<Buffer>,
    uses_mask_embedding: bool,
    embedding_scale: f32,
}

#[derive(Clone, Copy, Debug)]
pub enum BlockVariation {
    MaskToken(u32),
    /// Without the draft's `mask_embedding.pt` where it is used, and with it where it is not.
    OtherMaskEmbedding,
    EmbeddingScale(f32),
    /// The positions in a block.
    Size(usize),
    /// A token is taken from the anchor's position where none was, or the other way round.
    OtherAnchor {
        keeps_the_size: bool,
    },
    /// Whether every layer is causal or none is. With neither, those that have a window are.
    Causal(Option<bool>),
}

impl Block {
    pub fn load(weights: &WeightStore, runnable: &Runnable, spec: &BlockSpec) -> Result<Self> {
        let both = runnable.model.dflash().zip(runnable.block.as_ref());
        let (dflash, launch) = both.expect("a block draft is configured before it is loaded");
        let BlockLaunch { wiring, .. } = launch;
        let correction = |own| Correction::load(weights, own, wiring.markov_candidates);
        let stored = runnable.checkpoint.mask_embedding.as_ref();
        let mask_embedding = stored.map(|own| Buffer::row(weights.backend, own.values.to_vec()));
        let masks = wiring.masks.iter();
        Ok(Self {
            fc: linear(weights, &spec.fc)?,
            hidden_norm: norm(weights, &spec.hidden_norm)?,
            correction: spec.correction.as_ref().map(correction).transpose()?,
            drafted: launch.drafted,
            judged: launch.drafted.clamp(1, MOST_JUDGED),
            anchor_predicts: wiring.anchor_predicts,
            attention: masks
                .map(|own| (own.is_causal, own.window.is_some()))
                .collect(),
            mask_token: launch.mask_token,
            mask_embedding: mask_embedding.transpose()?,
            uses_mask_embedding: stored.is_some() && dflash.is_given_its_mask_embedding(),
            embedding_scale: launch.embedding_scale,
        })
    }

    /// The positions of a block that gives this many tokens.
    pub fn size_for(&self, drafted: usize) -> usize {
        drafted + usize::from(!self.anchor_predicts)
    }

    pub(super) fn sees_ahead(&self, layer: usize) -> bool {
        self.attention.get(layer).is_none_or(|(causal, _)| !causal)
    }

    /// What each layer makes its keys and values of, for the positions before a block.
    pub(super) fn context(&self, taps: &Buffer) -> Result<Buffer> {
        self.hidden_norm.forward(&self.fc.forward(taps)?)
    }

    /// Each anchor, and then masks up to `size` positions.
    pub(super) fn embed(
        &self,
        (table, backend): (&Table, BackendRef),
        anchors: &[u32],
        size: usize,
    ) -> Result<Buffer> {
        let mask = match self
            .mask_embedding
            .as_ref()
            .filter(|_| self.uses_mask_embedding)
        {
            Some(own) => own.clone(),
            None => table.rows(backend, &[self.mask_token])?,
        };
        let then_mask = Buffer::join_rows(&[table.rows(backend, anchors)?, mask])?;
        let of_a_block = |anchor| once(anchor).chain(repeat_n(anchors.len(), size - 1));
        let rows = Vec::from_iter((0..anchors.len()).flat_map(of_a_block));
        then_mask.pick(&rows)?.scaled(self.embedding_scale)
    }

    /// False if the variation would change nothing.
    pub(super) fn vary(&mut self, variation: BlockVariation) -> bool {
        let size = self.size_for(self.drafted);
        match variation {
            BlockVariation::MaskToken(token) => {
                std::mem::replace(&mut self.mask_token, token) != token && !self.uses_mask_embedding
            }
            BlockVariation::OtherMaskEmbedding => {
                self.uses_mask_embedding ^= true;
                self.mask_embedding.is_some()
            }
            BlockVariation::EmbeddingScale(scale) => {
                std::mem::replace(&mut self.embedding_scale, scale) != scale
            }
            BlockVariation::Size(other) => self.resize(other) && other != size,
            BlockVariation::OtherAnchor { keeps_the_size } => {
                self.anchor_predicts ^= true;
                !keeps_the_size || self.resize(size)
            }
            BlockVariation::Causal(all) => {
                let before = self.attention.clone();
                for (is_causal, slides) in &mut self.attention {
                    *is_causal = all.unwrap_or(*slides);
                }
                self.attention != before
            }
        }
    }

    /// False if a block of that size gives no token.
    fn resize(&mut self, size: usize) -> bool {
        self.drafted = size.saturating_sub(self.size_for(0));
        self.drafted > 0
    }
}

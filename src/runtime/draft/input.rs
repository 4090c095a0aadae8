//! How a token's embedding and the hidden state before it become the input of the first layer.

use super::assistant::Assistant;
use super::block::Block;
use super::eagle3::Eagle3;
use super::mtp::Mtp;
use crate::checkpoint::spec::{InputSpec, LinearSpec};
use crate::error::Result;
use crate::runtime::layers::{Embedder, linear, norm};
use crate::runtime::runnable::Runnable;
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub enum InputProjection {
    /// An ordinary model reads no hidden state.
    Standalone(Embedder),
    Eagle {
        fc: Linear,
    },
    Eagle3(Eagle3),
    Mtp(Mtp),
    Block(Box<Block>),
    Assistant(Box<Assistant>),
}

impl InputProjection {
    pub fn load(weights: &WeightStore, runnable: &Runnable) -> Result<Self> {
        let load_fc =
            |fc: &LinearSpec| weights.linear(&fc.module, fc.bias && !runnable.drops_fc_bias);
        Ok(match &runnable.spec.input {
            InputSpec::Embedding(spec) => Self::Standalone(Embedder::load(weights, spec)?),
            InputSpec::Assistant(spec) => {
                Self::Assistant(Assistant::load(weights, runnable, spec)?.into())
            }
            InputSpec::Eagle { fc } => Self::Eagle { fc: load_fc(fc)? },
            InputSpec::Taps(taps) => {
                let both = runnable.model.eagle3().zip(taps.fc.as_ref());
                let (head, fc) = both.expect("no other head with taps is `Runnable`");
                Self::Eagle3(Eagle3::load(weights, taps, head, load_fc(fc)?)?)
            }
            InputSpec::Block(spec) => Self::Block(Block::load(weights, runnable, spec)?.into()),
            InputSpec::Mtp {
                embedding_norm,
                hidden_norm,
                projection,
                embedding_projection,
            } => Self::Mtp(Mtp {
                embedding_norm: norm(weights, embedding_norm)?,
                hidden_norm: norm(weights, hidden_norm)?,
                projection: linear(weights, projection)?,
                embedding_projection: embedding_projection
                    .as_ref()
                    .map(|own| linear(weights, own))
                    .transpose()?,
                masks_first_embedding: runnable
                    .mtp_wiring
                    .is_some_and(|own| own.masks_first_embedding),
            }),
        })
    }
}

//! A draft from its tensors, and from what it borrows of its target.

use super::input::InputProjection;
use super::model::Draft;
use crate::checkpoint::{Kind, Norm};
use crate::error::Result;
use crate::runtime::decoder::load_layers;
use crate::runtime::layers::{FinalNorm, Layer};
use crate::runtime::lender::Lender;
use crate::runtime::runnable::Runnable;
use crate::runtime::weights::{Linear, Table, WeightStore};

impl Draft {
    pub fn load(weights: &WeightStore, runnable: &Runnable, target: &dyn Lender) -> Result<Self> {
        let model = runnable.model;
        let (embed_tokens, other_embedding) = embeddings(weights, runnable, target)?;
        let lm_head = lm_head(weights, runnable, target)?.capped(runnable.spec.logit_cap);
        let rows = lm_head.weight.height();
        let mapped = runnable.checkpoint.token_map.target_ids();
        let has_normed_output = model.dflash().is_some()
            || model.assistant().is_some()
            || model
                .eagle3()
                .is_some_and(|head| head.switch(Norm::Output).is_some());
        Ok(Self {
            backend: weights.backend,
            embed_tokens,
            other_embedding,
            input: InputProjection::load(weights, runnable)?,
            puts_hidden_state_first: matches!(&model.kind, Kind::Mtp(mtp) if mtp.style.puts_hidden_state_first()),
            layers: layers(weights, runnable)?.into(),
            norm: FinalNorm::load(weights, runnable.spec)?,
            passes_on_normed_state: runnable
                .mtp_wiring
                .map_or(has_normed_output, |own| own.passes_on_normed_state),
            lm_head,
            target_ids: match mapped.filter(|ids| model.tap_head().is_some() && ids.len() == rows) {
                Some(ids) => ids.into_iter().map(|id| id as u32).collect(),
                None => (0..rows as u32).collect(),
            },
        })
    }
}

/// A block draft's attention, and an MTP layer's indexer, are as the engine reads the config.
fn layers(weights: &WeightStore, runnable: &Runnable) -> Result<Vec<Layer>> {
    let mut layers: Vec<Layer> = load_layers(weights, runnable).collect::<Result<_>>()?;
    if let Some((dflash, launch)) = runnable.model.dflash().zip(runnable.block.as_ref()) {
        let each = layers.iter_mut().filter_map(Layer::attention_mut);
        for (attention, mask) in each.zip(&launch.wiring.masks) {
            attention.window = mask.window.filter(|size| *size > 0);
            attention.has_interleaved_rope = dflash.has_interleaved_rope();
            if launch.wiring.ignores_partial_rope {
                attention.rotate_whole_heads();
            }
        }
    }
    let latent = layers.iter_mut().filter_map(Layer::latent_attention_mut);
    for indexer in latent.flat_map(|own| &mut own.indexer) {
        indexer.serves_later_steps &= runnable.shares_mtp_index;
    }
    Ok(layers)
}

fn could_borrow(runnable: &Runnable, targets: &Table) -> bool {
    runnable.model.is_head() && targets.columns() == runnable.model.hidden
}

/// The one in use, and the other one where a head ships its own and could borrow its target's.
fn embeddings(
    weights: &WeightStore,
    runnable: &Runnable,
    target: &dyn Lender,
) -> Result<(Table, Option<Table>)> {
    let name = &runnable.spec.embed_tokens.name;
    let targets = target.embed_tokens()?;
    let could_borrow = could_borrow(runnable, &targets);
    if !weights.has(name) || matches!(runnable.model.kind, Kind::Mtp(_) | Kind::Assistant(_)) {
        Ok((targets, None))
    } else if could_borrow && runnable.borrows_embedding {
        // Damage in one that the engine does not load is no fault of the pair.
        Ok((targets, Some(weights.uninspected().table(name)?)))
    } else {
        Ok((weights.table(name)?, could_borrow.then_some(targets)))
    }
}

fn lm_head(weights: &WeightStore, runnable: &Runnable, target: &dyn Lender) -> Result<Linear> {
    let name = &runnable.spec.lm_head.name;
    let borrows = runnable.borrows_head && could_borrow(runnable, &target.embed_tokens()?);
    match runnable.model.kind {
        Kind::Language | Kind::Assistant(_) => {
            // Its padding may go beyond the target's, and must not be proposed.
            let own = weights.weight(runnable.output_head())?;
            weights.place(own.part(0, target.vocab()))
        }
        Kind::Eagle3(_) | Kind::Dflash(_) if weights.has(name) && !borrows => {
            weights.place(weights.weight(name)?)
        }
        _ => target.lm_head(),
    }
}

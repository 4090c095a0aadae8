//! A draft from its tensors.

use super::{Draft, Eagle3, InputProjection};
use crate::checkpoint::{Block, Kind, Names, Norm, TapHead};
use crate::error::Result;
use crate::runtime::decoder::Ends;
use crate::runtime::layers::Layer;
use crate::runtime::layers::rope::Rope;
use crate::runtime::runnable::Runnable;
use crate::runtime::weights::WeightStore;

impl Draft {
    pub fn load(weights: &WeightStore, runnable: &Runnable, target: &Ends) -> Result<Self> {
        let Runnable { model, block, .. } = runnable;
        let token_map = &runnable.checkpoint.token_map;
        let names = &model.names;
        let norm = |name: String| weights.norm(&format!("{name}.weight"), block.norm_epsilon);
        let stack = |layers: usize, first_norm: bool| -> Result<Vec<Layer>> {
            let layer = |index| {
                Layer::load(
                    weights,
                    &names.in_layer(index, ""),
                    block,
                    index,
                    first_norm || index > 0,
                )
            };
            (0..layers).map(layer).collect()
        };
        let mut head = target.head.clone();
        let could_borrow = model.is_head() && target.embedding.columns() == model.hidden;
        let keeps_bias = !runnable.drops_fc_bias;
        let borrows_head = could_borrow && runnable.borrows_head;
        let (intake, layers, last_norm) = match &model.kind {
            Kind::Language => {
                let own = weights.weight(&model.output_head())?;
                // Its padding may go beyond the target's, and must not be proposed.
                head = weights.place(own.part(0, head.weight.height()))?;
                (
                    InputProjection::Standalone,
                    stack(model.layers, true)?,
                    Some(names.top("norm")),
                )
            }
            Kind::Eagle(eagle) => {
                let fc = weights.linear(&names.top("fc"), eagle.fc_bias && keeps_bias)?;
                (
                    InputProjection::Eagle { fc },
                    stack(model.layers, false)?,
                    None,
                )
            }
            Kind::Eagle3(eagle3) => {
                if weights.has(Names::HEAD) && !borrows_head {
                    head = weights.place(weights.weight(Names::HEAD)?)?;
                }
                let intake = InputProjection::Eagle3(Eagle3::load(
                    weights, names, block, eagle3, keeps_bias,
                )?);
                (intake, stack(eagle3.layers, true)?, Some(names.top("norm")))
            }
            Kind::Mtp(mtp) => {
                let [token, state, last] = mtp.norms().map(|name| format!("{}{name}", mtp.prefix));
                let intake = InputProjection::Mtp {
                    token_norm: norm(token)?,
                    state_norm: norm(state)?,
                    projection: weights.linear(&mtp.projection(), false)?,
                };
                (
                    intake,
                    vec![Layer::load(weights, &mtp.layer_prefix(), block, 0, true)?],
                    Some(last),
                )
            }
            Kind::Dflash(_) | Kind::Compiled(_) => {
                unreachable!("these are `unsupported`, so they are never `Runnable`")
            }
        };

        let is_mtp = matches!(model.kind, Kind::Mtp(_));
        let (ships_one, name) = (
            weights.has(&names.embedding()) && !is_mtp,
            names.embedding(),
        );
        let targets = target.embedding.clone();
        let (embedding, other_embedding) = if !ships_one {
            (targets, None)
        } else if could_borrow && runnable.borrows_embedding {
            // Damage in one that the engine does not load is no fault of the pair.
            (targets, Some(weights.uninspected().weight(&name)?))
        } else {
            (weights.weight(&name)?, could_borrow.then_some(targets))
        };
        Ok(Self {
            on: weights.on,
            embedding,
            other_embedding,
            intake,
            swaps_inputs: false,
            rope: Rope::new(weights.on, block),
            layers: layers.into(),
            norm: last_norm.map(norm).transpose()?,
            passes_on_normed: is_mtp
                || model
                    .eagle3()
                    .is_some_and(|head| head.switch(Norm::Output).is_some()),
            target_ids: match token_map
                .target_ids()
                .filter(|ids| model.eagle3().is_some() && ids.len() == head.weight.height())
            {
                Some(ids) => ids.into_iter().map(|id| id as u32).collect(),
                None => (0..head.weight.height() as u32).collect(),
            },
            head,
        })
    }
}

impl Eagle3 {
    fn load(
        weights: &WeightStore,
        names: &Names,
        block: &Block,
        head: &TapHead,
        keeps_bias: bool,
    ) -> Result<Self> {
        let norm = |name: String| weights.norm(&name, block.norm_epsilon);
        let tap_norms = head.switch(Norm::PerTap).into_iter().flat_map(|switch| {
            (0..head.tap_count()).map(|tap| norm(names.top(&switch.tap_norm(tap))))
        });
        let before_fc = head.switch(Norm::BeforeFc);
        Ok(Self {
            norm_before_fc: before_fc
                .map(|_| norm(names.top("input_norm.weight")))
                .transpose()?,
            tap_norms: tap_norms.collect::<Result<_>>()?,
            fc: weights.linear(&names.top("fc"), head.fc_bias && keeps_bias)?,
            hidden_norm: norm(names.in_layer(0, "hidden_norm.weight"))?,
            norm_before_residual: head.switch(Norm::BeforeResidual).is_some(),
        })
    }
}

//! A draft from its tensors.

use super::{Draft, Eagle3, Intake};
use crate::checkpoint::{Block, Kind, Model, Names, Norm, TapHead, TokenMap};
use crate::error::Result;
use crate::runtime::decoder::Ends;
use crate::runtime::layer::Layer;
use crate::runtime::rope::Rope;
use crate::runtime::weights::Weights;

impl Draft {
    pub fn load(
        weights: &Weights,
        model: &Model,
        block: &Block,
        token_map: &TokenMap,
        target: &Ends,
    ) -> Result<Self> {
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
        let (intake, layers, last_norm) = match &model.kind {
            Kind::Language => {
                let own = weights.table(&model.output_head())?;
                // Its padding may go beyond the target's, and must not be proposed.
                head = weights.place(own.part(0, head.table.height()))?;
                (
                    Intake::Standalone,
                    stack(model.layers, true)?,
                    Some(names.top("norm")),
                )
            }
            Kind::Eagle(eagle) => {
                let fc = weights.linear(&names.top("fc"), eagle.fc_bias)?;
                (Intake::Eagle { fc }, stack(model.layers, false)?, None)
            }
            Kind::Eagle3(eagle3) => {
                if weights.has(Names::HEAD) {
                    head = weights.place(weights.table(Names::HEAD)?)?;
                }
                let intake = Intake::Eagle3(Eagle3::load(weights, names, block, eagle3)?);
                (intake, stack(eagle3.layers, true)?, Some(names.top("norm")))
            }
            Kind::Mtp(mtp) => {
                let [token, state, last] = mtp.norms().map(|name| format!("{}{name}", mtp.prefix));
                let intake = Intake::Mtp {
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
        let own_embedding =
            (weights.has(&names.embedding()) && !is_mtp).then(|| weights.table(&names.embedding()));
        let own_embedding = own_embedding.transpose()?;
        let could_borrow = model.is_head() && target.embedding.stored().columns == model.hidden;
        Ok(Self {
            on: weights.on,
            targets_embedding: (could_borrow && own_embedding.is_some())
                .then(|| target.embedding.clone()),
            embedding: own_embedding.unwrap_or_else(|| target.embedding.clone()),
            intake,
            rope: Rope::new(weights.on, block),
            layers: layers.into(),
            norm: last_norm.map(norm).transpose()?,
            passes_on_normed: is_mtp
                || model
                    .eagle3()
                    .is_some_and(|head| head.switch(Norm::Output).is_some()),
            target_ids: match token_map.target_ids().filter(|_| model.eagle3().is_some()) {
                Some(ids) => ids.into_iter().map(|id| id as u32).collect(),
                None => (0..head.table.height() as u32).collect(),
            },
            head,
        })
    }
}

impl Eagle3 {
    fn load(weights: &Weights, names: &Names, block: &Block, head: &TapHead) -> Result<Self> {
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
            fc: weights.linear(&names.top("fc"), head.fc_bias)?,
            hidden_norm: norm(names.in_layer(0, "hidden_norm.weight"))?,
            norm_before_residual: head.switch(Norm::BeforeResidual).is_some(),
        })
    }
}

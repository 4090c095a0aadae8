//! The context lengths that vLLM derives from each config.

use super::runner::is_v2;
use super::{flags, releases};
use crate::checkpoint::{Kind, Model};
use crate::engine::{Models, Release};

/// How a release treats a draft whose position limit is under the served length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ShortLimit {
    StopsDrafting,
    Crashes,
    Unguarded,
    Raised,
    LowersTheServers,
}

/// The kind of RoPE scaling in a config, with its factor and the length that it scales.
fn rope_scaling(model: &Model) -> Option<(String, f64, Option<usize>)> {
    let sizes = &model.sizes;
    let rope = sizes
        .section("rope_scaling")
        .or(sizes.section("rope_parameters"))?;
    let kind = rope.text("rope_type").or(rope.text("type"))?.to_owned();
    let factor = rope.get("factor").and_then(|factor| factor.as_f64());
    Some((
        kind,
        factor.unwrap_or(1.0),
        rope.index("original_max_position_embeddings"),
    ))
}

/// The longest context that a config allows.
pub fn position_limit(release: &Release, model: &Model) -> Option<usize> {
    let stated = model.max_positions?;
    let scaling = rope_scaling(model).filter(|_| !model.family.contains("gemma3"));
    Some(match scaling {
        Some((kind, factor, original))
            if kind == "yarn" && !release.has(releases::YARN_LEAVES_THE_STATED_LIMIT) =>
        {
            (original.unwrap_or(stated) as f64 * factor) as usize
        }
        Some((kind, factor, _)) if ["linear", "dynamic"].contains(&&*kind) => {
            (stated as f64 * factor) as usize
        }
        _ => stated,
    })
}

/// The `max_model_len` in the speculative config, which a head's raised limit passes over.
pub fn typed_limit(release: &Release, draft: &Model) -> Option<usize> {
    let typed = flags::config(&release.flags)
        .get("max_model_len")?
        .as_u64()?;
    (!draft.is_head()).then_some(typed as usize)
}

pub fn draft_limit(release: &Release, draft: &Model) -> Option<usize> {
    let is_scaled = draft.is_head() && release.has(releases::YARN_SCALES_A_HEADS_LIMIT);
    match rope_scaling(draft) {
        Some((kind, factor, Some(original))) if kind == "yarn" && is_scaled => {
            Some((original as f64 * factor) as usize)
        }
        _ => position_limit(release, draft)
            .into_iter()
            .chain(typed_limit(release, draft))
            .min(),
    }
}

pub fn served_length(release: &Release, target: &Model) -> Option<usize> {
    let sizes = &target.sizes;
    let is_longrope =
        rope_scaling(target).is_some_and(|(kind, ..)| ["longrope", "su"].contains(&&*kind));
    flags::max_model_len(&release.flags)
        .or(sizes
            .index("original_max_position_embeddings")
            .filter(|_| is_longrope))
        .or(position_limit(release, target))
}

pub fn short_limit(release: &Release, models: Models) -> ShortLimit {
    let is_eagle = matches!(models.draft.kind, Kind::Eagle(_) | Kind::Eagle3(_));
    let is_tied_to_its_length =
        |(kind, ..): (String, f64, _)| ["yarn", "dynamic", "longrope"].contains(&&*kind);
    let can_be_raised =
        models.draft.is_head() && !rope_scaling(models.draft).is_some_and(is_tied_to_its_length);
    let lowers = release.has(releases::LOWERS_THE_SERVERS_LIMIT);
    if !is_v2(release, models) {
        ShortLimit::StopsDrafting
    } else if lowers && can_be_raised {
        ShortLimit::Raised
    } else if lowers {
        ShortLimit::LowersTheServers
    } else if !is_eagle {
        ShortLimit::Unguarded
    } else if release.has(releases::RAISES_A_HEADS_LIMIT) {
        ShortLimit::Raised
    } else {
        ShortLimit::Crashes
    }
}

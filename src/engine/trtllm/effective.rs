//! What TensorRT-LLM makes of a pair.

use super::flags::{self, METHOD, MTP_LENGTH, TAPS, spelling};
use crate::checkpoint::{DefaultTaps, Names};
use crate::engine::effective::{self, BySide, Effective, captured, side_if};
use crate::engine::models::{Models, revision_of, scheme_of};
use crate::engine::{Flags, Release};
use crate::pair::{Method, TreeShape};

pub fn effective(release: &Release, models: Models) -> Effective {
    let flags = &release.flags;
    let Models { pair, draft, .. } = models;
    let dtype = effective::dtype(None, models.target_files, models.target, "float32");
    let layers = models.target.layers;
    let head = draft.eagle3();
    let has_its_own_width = head.is_some_and(|head| head.target_hidden_size != draft.hidden);
    Effective {
        release: release.applied(),
        method: method(flags, models),
        worker: "PyTorch".to_owned(),
        tree: tree(flags, models),
        taps: match (head, draft.tap_head()) {
            (Some(_), _) => captured(asked_taps(flags, layers), layers as i64),
            (None, other) => other.map_or_else(Vec::new, |head| head.taps(layers)),
        },
        dtype: BySide {
            draft: effective::stated_dtype(models.draft_files).unwrap_or(dtype.clone()),
            target: dtype,
        },
        context_length: flags
            .number("--max-seq-len")
            .or(models.target.max_positions),
        quantisation: BySide {
            target: scheme_of(models.target_files),
            draft: scheme_of(models.draft_files),
        },
        revision: BySide {
            target: revision_of(pair.served_target()),
            // It has no setting for a draft's revision. A launch line may download a commit first.
            draft: revision_of(models.draft_reference()).map(|revision| match &pair.draft {
                Some(_) if !pair.is_launch_line => "main".to_owned(),
                _ => revision,
            }),
        },
        embedding: side_if(!draft.is_head() || has_its_own_width),
        head: side_if(!draft.is_head() || (head.is_some() && models.draft_ships(Names::HEAD))),
        tokenizer: flags.text("--tokenizer").unwrap_or("target").to_owned(),
    }
}

/// The `decoding_type` that is typed, or else the one that a line for this pair would have.
pub fn method(flags: &Flags, models: Models) -> String {
    match flags::key(flags, METHOD) {
        Some(typed) => typed.as_str().map_or(typed.to_string(), str::to_owned),
        None => spelling(models.pair.intent.method.unwrap_or(models.draft.method())).to_owned(),
    }
}

fn tree(flags: &Flags, models: Models) -> Option<TreeShape> {
    let mut declared = models.pair.intent.tree;
    if models.pair.is_launch_line && declared.steps.is_none() {
        let has_a_default =
            models.draft.method() == Method::Nextn && flags::key(flags, MTP_LENGTH).is_none();
        declared.steps = Some(has_a_default.then_some(1)?);
    }
    Some(declared.shape().effective())
}

/// The ids of `eagle3_layers_to_capture`, which name the outputs of layers.
pub fn listed_outputs(flags: &Flags) -> Option<Vec<i64>> {
    let listed = flags::key(flags, TAPS)?;
    listed.as_array()?.iter().map(flags::whole).collect()
}

/// It reads no list in the draft's config.
pub fn asked_taps(flags: &Flags, layers: usize) -> Vec<i64> {
    match listed_outputs(flags) {
        Some(outputs) => Vec::from_iter(outputs.iter().map(|id| id.saturating_add(1))),
        None => DefaultTaps::Eagle3.on(layers),
    }
}

//! The release has classes for both models, and builds them as their configs mean.

use super::coverage::{unaudited, was_read};
use super::eagle3;
use crate::checkpoint::{Checkpoint, Kind, Model};
use crate::engine::trtllm::flags::{MTP_LENGTH, TENSOR};
use crate::engine::{Case, Models};
use crate::finding::Code;

/// `RotaryScalingType` in functional.py.
const SCALINGS: [&str; 7] = [
    "none", "linear", "dynamic", "longrope", "llama3", "yarn", "mrope",
];
/// Keys that only a model with recurrent layers has.
const RECURRENT: [&str; 2] = ["linear_num_key_heads", "mamba_num_heads"];

pub fn check(case: &mut Case) {
    for (files, model) in case.sides() {
        if let Some(quantisation) = &files.quantisation {
            let what = format!("loads a {} in `{:.40}`", files.side, quantisation.scheme);
            unaudited(&mut case.of_flags(), what);
        }
        if was_read(&case.of_flags()) {
            rope(case, files, model);
        }
    }
    let dtype = &case.effective.dtype;
    let is_usual = |dtype: &&String| ["bfloat16", "float16"].contains(&dtype.as_str());
    if let Some(other) = [&dtype.target, &dtype.draft]
        .into_iter()
        .find(|own| !is_usual(own))
    {
        unaudited(&mut case.of_flags(), format!("runs a model in {other:.40}"));
    }
    match &case.models.draft.kind {
        Kind::Eagle3(head) => eagle3::check(case, head),
        Kind::Mtp(_) => mtp(case),
        Kind::Language => standalone(case),
        _ => unaudited(&mut case.of_flags(), "is given a draft of this kind"),
    }
    let shares = case.flags.number(TENSOR).unwrap_or(1);
    case.check_shares(shares, "choose a `tensor_parallel_size` that divides it");
    recurrent_layers(case);
    context(case);
}

/// `RopeParams.from_config` in _torch/attention_backend/interface.py.
fn rope(case: &mut Case, files: &Checkpoint, model: &Model) {
    let side = files.side;
    let kind = |key| {
        let section = model.sizes.section(key)?;
        Some(
            section
                .text("type")
                .or(section.text("rope_type"))?
                .to_owned(),
        )
    };
    let (code, key, what, help) = match (kind("rope_scaling"), kind("rope_parameters")) {
        (Some(kind), _) if !SCALINGS.contains(&&*kind) => (
            Code::EngineConfig,
            "rope_scaling",
            format!("refuses the {side}'s `rope_scaling` of type `{kind:.40}`"),
            "set `rope_scaling` to null if the model has no scaling",
        ),
        (None, _) if model.sizes.section("rope_scaling").is_some() => (
            Code::EngineConfig,
            "rope_scaling",
            format!("refuses the {side}'s `rope_scaling`, which has no type"),
            "set `rope_scaling` to null if the model has no scaling",
        ),
        (None, Some(kind)) if kind != "default" => (
            Code::EngineRope,
            "rope_parameters",
            format!(
                "takes no scaling from `rope_parameters`, so the {side} runs without `{kind:.40}`"
            ),
            "repeat those keys under `rope_scaling`",
        ),
        _ => return,
    };
    // Another family's class may mend its config first.
    let (code, what) = match &*model.family {
        "llama" => (code, what),
        _ => (
            Code::EngineNotAudited,
            format!("{what}, if it builds RoPE as it does for Llama"),
        ),
    };
    case.report(code, what, help)
        .at(model.sizes.label(key, "here"));
}

/// `MTPForCausalLM` in _torch/models/modeling_speculative.py.
fn mtp(case: &mut Case) {
    let models = case.models;
    case.require_of_target("mtp", "run the MTP layer of");
    if models.draft_files.origin != models.target_files.origin && was_read(&case.of_flags()) {
        let what = "takes the MTP layer from the target, and leaves `speculative_model` unused";
        let help = "name no draft, or put this layer in a copy of the target";
        case.report(Code::EngineWrongSide, what, help);
    }
    if models.target.sizes.index(MTP_LENGTH) > Some(1) {
        unaudited(&mut case.of_flags(), "runs several MTP layers in turn");
    }
}

/// It compares neither the tokenizers nor the sizes of the vocabularies.
fn standalone(case: &mut Case) {
    for (files, _) in case.sides() {
        let class = files.architecture().unwrap_or("none");
        if !case.release.can("known", class) {
            let what = format!("is given a {} of class {class:.60}", files.side);
            unaudited(&mut case.of_flags(), what);
        }
    }
    if case.models.draft.vocab != case.models.target.vocab {
        let what = "is given a draft whose `vocab_size` is not the target's";
        unaudited(&mut case.of_flags(), what);
    }
}

/// Only MTP is known to take back what a rejected token did to their state.
fn recurrent_layers(case: &mut Case) {
    let Models { target, draft, .. } = case.models;
    let is_recurrent = |model: &Model| RECURRENT.iter().any(|key| model.sizes.get(key).is_some());
    if !matches!(draft.kind, Kind::Mtp(_)) && (is_recurrent(target) || is_recurrent(draft)) {
        unaudited(&mut case.of_flags(), "is to draft beside recurrent layers");
    }
}

fn context(case: &mut Case) {
    let draft = case.models.draft;
    let lengths = draft.max_positions.zip(case.effective.context_length);
    if let Some((limit, served)) = lengths.filter(|(limit, served)| limit < served) {
        let what =
            format!("serves {served} tokens, and the draft's `max_position_embeddings` is {limit}");
        let help = format!("pass `--max_seq_len {limit}`, or measure the pair on long prompts");
        case.report(Code::EngineShortContext, what, help).at(draft
            .sizes
            .label("max_position_embeddings", "the draft's limit"));
    }
}

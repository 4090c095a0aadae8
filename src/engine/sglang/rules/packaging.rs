//! SGLang's class for this kind of draft reads every tensor and key of it.

use super::{block, class, eagle3};
use crate::checkpoint::{Kind, MtpStyle};
use crate::engine::Case;
use crate::engine::sglang::releases;

pub fn check(case: &mut Case) {
    let draft = case.models.draft;
    match &draft.kind {
        Kind::Language => standalone(case),
        Kind::Eagle(_) => eagle(case),
        Kind::Eagle3(head) => eagle3::check(case, head),
        Kind::Dflash(dflash) => block::check(case, dflash),
        Kind::Mtp(mtp) => self::mtp(case, mtp.style),
        Kind::Assistant(_) => super::assistant::check(case),
        Kind::Compiled(_) => {}
    }
}

fn standalone(case: &mut Case) {
    let class = case.models.draft_files.architecture().unwrap_or_default();
    if case.release.can("mtp", class) {
        let what =
            format!("turns any {class} draft into an MTP head, so it cannot be a STANDALONE one");
        let label = case.draft_key("architectures");
        case.packaging(what, "use a dense model of the same family as the draft")
            .at(label);
    }
    if case.has(releases::STANDALONE_NEEDS_EQUAL_VOCAB) {
        case.check_equal_vocab();
    }
}

fn eagle(case: &mut Case) {
    let draft = case.models.draft;
    let needed = if draft.family == "qwen2" {
        "Qwen2ForCausalLMEagle"
    } else {
        "LlamaForCausalLMEagle"
    };
    class::require(case, needed);
    class::unloaded_biases(case);
    class::refuse_root(case);
}

fn mtp(case: &mut Case, style: MtpStyle) {
    let draft = case.models.draft;
    let class = case.models.draft_files.architecture().unwrap_or("none");
    let is_exported =
        case.release.can("known", class) && (class.ends_with("NextN") || class.ends_with("MTP"));
    if case.models.draft_files.is_inside_a_model {
        case.require_of_target("mtp", "run the MTP layer of");
    } else if !is_exported && !case.release.can("mtp", class) {
        let label = case.draft_key("architectures");
        case.packaging(
            format!("has no MTP class for {class}"),
            "give the export its target's `architectures`",
        )
        .at(label);
    }
    let key = "num_nextn_predict_layers";
    if style == MtpStyle::DeepSeek && draft.sizes.index(key) != Some(1) {
        let label = draft.sizes.label(key, "here");
        case.packaging(
            format!("needs `{key}` to be 1"),
            "set it to 1; only the first layer is run",
        )
        .at(label)
        .fixed_by([draft.sizes.set(key, 1)]);
    }
}

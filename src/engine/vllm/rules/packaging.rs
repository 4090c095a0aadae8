//! vLLM's class for this kind of draft reads every tensor and key of it.

use super::class::class;
use crate::checkpoint::{Kind, Mtp, MtpStyle};
use crate::engine::case::{Case, use_a_release_in};
use crate::engine::vllm::{method, releases};
use crate::pair::Method;

pub fn check(case: &mut Case) {
    match &case.models.draft.kind {
        Kind::Language => standalone(case),
        Kind::Eagle(_) => {
            class(case, "eagle", "Eagle", "LlamaForCausalLM");
        }
        Kind::Eagle3(head) => super::eagle3::check(case, head),
        Kind::Dflash(dflash) => super::block::check(case, dflash),
        Kind::Mtp(mtp) => self::mtp(case, mtp),
        Kind::Assistant(_) => super::assistant::check(case),
        Kind::Compiled(_) => {}
    }
    let later = use_a_release_in(releases::KEEPS_DFLASH_IN_BFLOAT16);
    case.check_overflow(match case.models.draft.method() {
        Method::Dflash => format!("pass `--dtype bfloat16`, or {later}"),
        _ => "pass `--dtype bfloat16`".to_owned(),
    });
}

fn standalone(case: &mut Case) {
    let model_type = case.draft_config().text("model_type");
    let mut names = model_type
        .into_iter()
        .chain(case.models.draft_files.architecture());
    if let Some(name) = names.find(|name| case.release.can("mtp", name)) {
        let what = format!("loads any {name} draft as an MTP layer, so it cannot be a draft model");
        let help = "use the target's own MTP layer, or a draft of a family that has no MTP";
        let label = case.draft_key("model_type");
        case.packaging(what, help).at(label);
    }
    if !method::maps_token_ids(case.release) {
        case.check_equal_vocab();
    }
}

fn mtp(case: &mut Case, mtp: &Mtp) {
    let draft = case.models.draft;
    // The class comes from the config of whichever repository holds the layer.
    let own_type = case
        .draft_config()
        .text("model_type")
        .filter(|_| case.models.pair.draft.is_some());
    if !own_type.is_some_and(|name| case.release.can("mtp", name)) {
        case.require_of_target("mtp", "run the MTP layer of");
    }
    let sought = draft.names.in_layer(draft.layers, "");
    if mtp.style == MtpStyle::DeepSeek && mtp.prefix != sought {
        let what = format!(
            "looks for the MTP layer under `{sought}`, and this export has it under `{}`",
            mtp.prefix
        );
        case.packaging(
            what,
            "name no draft, so that the target's own layer is used; or use SGLang",
        );
    }
}

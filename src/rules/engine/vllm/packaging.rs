//! vLLM has a class for this draft, and that class reads every tensor, tap and switch of it.

use super::super::{Case, use_a_release_after, use_a_release_in};
use crate::checkpoint::{Dflash, Eagle, Kind, Mtp, MtpStyle, Names, TapHead, TapList};
use crate::engine::vllm::{self, releases};
use crate::finding::Code;
use crate::support::text::join;

pub fn check(case: &mut Case) {
    match &case.models.draft.kind {
        Kind::Language => {
            if !vllm::maps_token_ids(case.models.pair) {
                case.check_equal_vocab();
            }
        }
        Kind::Eagle(head) => eagle(case, *head),
        Kind::Eagle3(head) => super::eagle3::check(case, head),
        Kind::Dflash(dflash) => self::dflash(case, dflash),
        Kind::Mtp(mtp) => self::mtp(case, mtp),
        Kind::Compiled(_) => {}
    }
}

/// Gives the class that vLLM builds, which is the config's own with `prefix` before it.
pub(super) fn class(case: &mut Case, method: &str, prefix: &str, usual: &str) -> String {
    let (config, label) = (case.draft_config(), case.draft_key("architectures"));
    if case.models.is_speculators() {
        let format = config.text("speculators_model_type").unwrap_or("none");
        let span = releases::SPECULATORS_TYPES
            .iter()
            .find(|(name, _)| *name == format)
            .map(|(_, span)| *span);
        if !span.is_some_and(|span| case.has(span)) {
            let help = span.map_or(
                "convert the draft to a plain config".to_owned(),
                use_a_release_in,
            );
            let label = case.draft_key("speculators_model_type");
            case.packaging(
                format!("refuses a speculators config of type `{format}`"),
                help,
            )
            .at(label);
        }
        let family = case
            .models
            .draft
            .sizes
            .text("model_type")
            .unwrap_or("llama");
        if format == "eagle3"
            && !["llama", "qwen3"].contains(&family)
            && case.has(releases::SPECULATORS_NEED_LLAMA_OR_QWEN3)
        {
            let what = format!("refuses an EAGLE3 speculator whose layer has the type `{family}`");
            let label = case.models.draft.sizes.label("model_type", "here");
            case.packaging(
                what,
                "set it to `llama`, if the layer is built like Llama's",
            )
            .at(label);
        }
        let is_qwen3 = case.models.draft.family == "qwen3" && case.has(releases::QWEN3_BLOCK);
        return if is_qwen3 { "Qwen3" } else { "Llama" }.to_owned();
    }
    let found = case.models.draft_files.architecture().unwrap_or("none");
    let is_named = found.starts_with(prefix) || (method != "eagle" && found.ends_with(prefix));
    let renamed = if is_named {
        found.to_owned()
    } else {
        format!("{prefix}{found}")
    };
    if !case.release.can(method, &renamed) {
        let help = match case.release.span(method, &renamed) {
            Some(span) => use_a_release_in(span),
            None if method == "eagle" && case.models.draft.family != "llama" => {
                "serve this head with SGLang".to_owned()
            }
            None => format!("set `architectures` to [\"{usual}\"] in a copy of the draft"),
        };
        case.packaging(
            format!(
                "takes the draft's class, {found}, for {renamed}, which it does \
                        not have; it needs {usual}"
            ),
            help,
        )
        .at(label);
    }
    let names = &case.models.draft.names;
    if !names.root.is_empty() && method != "dflash" {
        let (what, label) = (
            format!("refuses tensors whose names begin with `{}`", names.root),
            case.draft_tensor(&names.fc()),
        );
        case.packaging(what, "save the tensors without that prefix")
            .at(label);
    }
    renamed
}

pub(super) fn fc_bias(case: &mut Case) {
    let name = case.models.draft.names.top("fc.bias");
    let label = case.draft_tensor(&name);
    if case.has(releases::DROPS_UNEXPECTED_BIASES) {
        let what =
            format!("builds `fc` with no bias, so the trained `{name}` is dropped without a word");
        case.report(
            Code::EngineOverrides,
            what,
            "a small bias costs little; measure the pair on vLLM, or serve this head with SGLang",
        )
        .at(label);
    } else {
        case.packaging(
            format!("builds `fc` with no bias, and crashes on `{name}`"),
            "serve this head with SGLang",
        )
        .at(label);
    }
}

fn eagle(case: &mut Case, head: Eagle) {
    class(case, "eagle", "Eagle", "LlamaForCausalLM");
    if head.fc_bias {
        fc_bias(case);
    }
    if head.first_norm || head.last_norm || case.models.draft_ships(Names::HEAD) {
        case.packaging(
            "refuses an EAGLE head with a first norm, a final norm or an `lm_head`",
            "use a head in the EAGLE authors' layout",
        );
    }
}

pub(super) fn target_gives_taps(case: &mut Case) {
    let config = case.models.target_files.config.as_ref();
    let family = &case.models.target.family;
    if case.has(releases::TAPS_NEED_A_LISTED_FAMILY)
        && !releases::LISTED_FAMILIES
            .iter()
            .any(|listed| family.contains(listed))
    {
        let what = format!(
            "captures states only from the families that it lists, and `{family}` is not one"
        );
        let label = config.and_then(|config| config.label("model_type", "the target's"));
        case.report(
            Code::EngineTarget,
            what,
            use_a_release_after(releases::TAPS_NEED_A_LISTED_FAMILY),
        )
        .at(label);
    } else {
        case.require_of_target("aux", "capture inner states from");
    }
}

pub(super) fn taps(case: &mut Case, head: &TapHead) {
    let trained = head.taps(case.models.target.layers);
    let asked = vllm::asked_taps(case.release, case.models, head);
    // DeepSeek's heads are published in both numberings, and only a list from 1 is surely outputs.
    let is_deepseek = case.models.target.sizes.get("kv_lora_rank").is_some();
    let nested = head
        .tap_lists
        .first()
        .filter(|list| list.key == TapList::NESTED && list.written[0] != 1);
    if let Some(list) = nested.filter(|list| is_deepseek && list.written == case.effective.taps) {
        let what = format!(
            "captures taps {}, which is right only if `{}` names layer inputs",
            join(&list.written),
            list.key
        );
        case.report(Code::EngineAmbiguous, what, "check the training recipe")
            .at(list.label.clone());
        return;
    }
    // Every release reads this key first, and adds nothing to its ids.
    let help = format!("set `{}` to [{}]", TapList::TOP, join(trained));
    case.compare_taps(head, &asked, help);
}

fn dflash(case: &mut Case, dflash: &Dflash) {
    class(case, "dflash", "DFlash", "DFlashDraftModel");
    target_gives_taps(case);
    taps(case, &dflash.head);
    if !case.has(releases::MASK_EMBEDDING) {
        case.skips_the_mask_embedding("", use_a_release_in(releases::MASK_EMBEDDING));
    }
    let later = use_a_release_in(releases::KEEPS_DFLASH_IN_BFLOAT16);
    case.check_overflow(format!("pass `--dtype bfloat16`, or {later}"));
    if dflash.mask_token_id.is_none() {
        case.packaging(
            "needs a DFlash draft's mask token by its id",
            "set `dflash_config.mask_token_id`",
        );
    }
}

fn mtp(case: &mut Case, mtp: &Mtp) {
    let draft = case.models.draft;
    // The class comes from the config of whichever repository holds the layer.
    let own_type =
        (case.draft_config().text("model_type")).filter(|_| case.models.pair.draft.is_some());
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

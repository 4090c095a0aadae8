//! vLLM captures the layers that the head was trained on.

use crate::checkpoint::{TapHead, TapList};
use crate::engine::case::{Case, use_a_release_after};
use crate::engine::vllm::effective;
use crate::finding::Code;
use crate::support::text::join;

pub(super) fn target_gives_taps(case: &mut Case) {
    let config = case.models.target_files.config.as_ref();
    let family = &case.models.target.family;
    let listed = case.release.names("aux-family");
    let lists = listed
        .first()
        .and_then(|one| case.release.span("aux-family", one));
    if let Some(span) = lists.filter(|_| !listed.iter().any(|listed| family.contains(listed))) {
        let what = format!(
            "captures states only from the families that it lists, and `{family}` is not one"
        );
        let label = config.and_then(|config| config.label("model_type", "the target's"));
        let fix = case.upgrade_past(span);
        case.report(Code::EngineTarget, what, use_a_release_after(span))
            .at(label)
            .fixed_by(fix);
    } else {
        case.require_of_target("aux", "capture inner states from");
    }
}

pub(super) fn taps(case: &mut Case, head: &TapHead) {
    let trained = head.taps(case.models.target.layers);
    let asked = effective::asked_taps(case.release, case.models, head);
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
    let help = format!("set `{}` to [{}]", TapList::TOP, join(&trained));
    case.compare_taps(head, &asked, help, Some((TapList::TOP, trained)));
}

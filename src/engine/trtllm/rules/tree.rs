//! The release drafts the tree that is asked for (llmapi/llm_args.py).

use super::coverage::was_read;
use crate::engine::Case;
use crate::engine::trtllm::flags::{self, DYNAMIC, LENGTH, MTP_LENGTH, TOPK, TOTAL};
use crate::finding::Code;
use crate::pair::{Method, TreeShape};

pub fn check(case: &mut Case) {
    let Some(tree) = case.effective.tree else {
        let what = format!("needs a whole number for `{LENGTH}`, and has no default");
        case.report(Code::EngineTree, what, format!("add `{LENGTH}: 3`"));
        return;
    };
    let was_read = was_read(&case.of_flags());
    let is_mtp = case.models.draft.method() == Method::Nextn;
    let count = |key| flags::key(case.flags, key).and_then(|value| flags::whole(&value));
    let layers = count(MTP_LENGTH).unwrap_or(1);
    if let Some(length) = count(LENGTH).filter(|length| is_mtp && was_read && *length != layers) {
        let what = format!(
            "drafts {layers} for MTP where `{LENGTH}` is {length}, since it goes by `{MTP_LENGTH}`"
        );
        case.report(
            Code::EngineTree,
            what,
            format!("set `{MTP_LENGTH}: {length}`"),
        );
    }
    let is_dynamic = flags::is_on(case.flags, DYNAMIC);
    if was_read && (tree.topk > 1 || is_dynamic) {
        let what = format!(
            "drafts no dynamic tree: it sets `{TOTAL}` to `{LENGTH}`, and its one-model worker \
             drafts a chain"
        );
        let help = format!("use a topk of 1, with no `{DYNAMIC}` or `{TOPK}`");
        let label = case.tree_key("topk");
        case.report(Code::EngineTree, what, help).at(label);
    } else if tree.topk > 1 {
        limits(case, tree);
    }
}

/// Those of the later source that has dynamic trees.
fn limits(case: &mut Case, tree: TreeShape) {
    let total = tree.draft_tokens.saturating_sub(1);
    let most = tree.steps.saturating_mul(tree.topk);
    if !(tree.steps..=most).contains(&total) {
        let what = format!(
            "is to draft {total} tokens, and a release that has dynamic trees takes a `{TOTAL}` \
             from {} to {most}",
            tree.steps
        );
        let help = format!("keep it between `{LENGTH}` and `{LENGTH}` times `{TOPK}`");
        case.report(Code::EngineNotAudited, what, help);
    }
}

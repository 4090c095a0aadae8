//! The release has the `decoding_type`, and it suits the draft (llmapi/llm_args.py).

use super::coverage::unaudited;
use crate::engine::trtllm::flags::{self, METHOD, spelling};
use crate::engine::{Case, FlagCase};
use crate::finding::Code;
use crate::support::text::{join, nearest};

const AUDITED: [&str; 5] = ["Eagle", "Eagle3", "DraftTarget", "MTP", "NGram"];

/// Whether the other rules have nothing to add.
pub fn is_refused(case: &mut Case) -> bool {
    let models = case.models;
    if models.pair.is_launch_line && flags::key(case.flags, METHOD).is_none() {
        let what = format!("refuses a `speculative_config` that has no `{METHOD}`");
        let help = format!("add `{METHOD}: {}`", spelling(models.draft.method()));
        case.report(Code::EngineMethod, what, help);
        return true;
    }
    if models.eagle().is_some() {
        let what =
            "has no method for an EAGLE head: its PyTorch backend takes `Eagle` for `Eagle3`";
        let help = "use an EAGLE3 head for this target, or serve this one with another engine";
        case.report(Code::EngineMethod, what, help);
        return true;
    }
    let method = case.effective.method.clone();
    if method == "NGram" {
        let what = "drafts by n-grams with `NGram`, and leaves the draft unused";
        let help = format!("set `{METHOD}: {}`", spelling(models.draft.method()));
        case.report(Code::EngineMethod, what, help);
        return true;
    }
    is_unknown(&mut case.of_flags(), &method)
}

/// Reports a method that the release lacks, or that we have no rules for.
pub fn is_unknown(case: &mut FlagCase, method: &str) -> bool {
    if !case.release.can("method", method) {
        let known = case.release.names("method");
        let mut in_any_case = known.iter().copied();
        let meant = in_any_case.find(|own| own.eq_ignore_ascii_case(method));
        let help = match meant.or(nearest(method, known.iter().copied())) {
            Some(meant) => format!("write it as `{meant}`"),
            None => format!("use one of {}, or another release", join(&known)),
        };
        let what = format!("has no `{METHOD}` `{method:.40}`");
        case.report(Code::EngineMethod, what, help);
    } else if !AUDITED.contains(&method) {
        unaudited(case, format!("is to run `{method}`"));
    }
    !AUDITED.contains(&method)
}

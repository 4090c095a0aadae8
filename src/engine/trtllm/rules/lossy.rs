//! The server accepts only what its target would have written (_torch/speculative/).

use super::coverage::was_read;
use crate::engine::FlagCase;
use crate::engine::trtllm::flags;
use crate::finding::{Code, Fix};

pub const FORCED: &str = "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS";
const RELAXED: &str = "use_relaxed_acceptance_for_thinking";
const CONCURRENCY: &str = "max_concurrency";
const SAMPLING: &str = "allow_advanced_sampling";

pub fn check(case: &mut FlagCase, method: &str) {
    let given = case.flags;
    let is_over =
        |key, least| flags::key(given, key).and_then(|value| flags::number(&value)) > Some(least);
    // With either at its default, only the likeliest token is a candidate.
    if flags::is_on(given, RELAXED) && is_over("relaxed_topk", 1.0) && is_over("relaxed_delta", 0.0)
    {
        let what = format!(
            "accepts drafted tokens that the target would not have chosen while it thinks, since \
             `{RELAXED}` is on"
        );
        let help = "remove that key, or accept the change of output with `[[allow]]`";
        case.report(Code::EngineLossy, what, help);
    }
    if given.variable(FORCED).is_some_and(|count| count != "0") {
        let what = format!("accepts drafted tokens without verifying them, since {FORCED} is set");
        case.report(
            Code::EngineSimulated,
            what,
            "unset it: it is only for benchmarks",
        )
        .fixed_by([Fix::remove_env(FORCED)]);
    }
    let is_one_model = ["Eagle", "Eagle3", "MTP"].contains(&method);
    if is_one_model && was_read(case) && !flags::is_on(given, SAMPLING) {
        let what = format!(
            "decodes greedily whatever temperature a request asks for, since `{SAMPLING}` is off"
        );
        let help = format!("set `{SAMPLING}: true` in `speculative_config`");
        case.report(Code::EngineOverrides, what, help);
    }
    let most = flags::key(given, CONCURRENCY).and_then(|value| flags::whole(&value));
    if !is_one_model && most.is_some_and(|most| most < 1) {
        let what = format!("never speculates, since no batch is within its `{CONCURRENCY}`");
        case.report(Code::EngineFlags, what, "raise it, or remove it");
        return;
    }
    for key in [CONCURRENCY, "acceptance_length_threshold"] {
        if flags::key(given, key).is_some() {
            let what = format!("may switch speculation off as it runs, since `{key}` is set");
            case.report(
                Code::EngineAmbiguous,
                what,
                "nothing to do if that is meant",
            );
        }
    }
}

//! Each value of the speculative config is one that its key takes (vllm/config/speculative.py).

use serde_json::{Map, Value};

use crate::deploy::open;
use crate::engine::Span;
use crate::engine::case::{FlagCase, use_a_release_in};
use crate::engine::vllm::flags::{self, DECODE_CONTEXT, REJECTION, SAMPLING};
use crate::finding::Code;

const COUNTS: [&str; 10] = [
    flags::TOKENS,
    "max_model_len",
    "draft_tensor_parallel_size",
    DRAFT_CONTEXT,
    SHORTEST_NGRAM,
    LONGEST_NGRAM,
    "dspark_draft_topk",
    "fly_window_size",
    "fly_entropy_top_k",
    "suffix_decoding_max_tree_depth",
];
const SWITCHES: [&str; 10] = [
    "enforce_eager",
    flags::PARALLEL,
    "disable_padded_drafter_batch",
    "use_local_argmax_reduction",
    "use_heterogeneous_vocab",
    "enable_adaptive_verification",
    "draft_enable_eplb",
    "index_share_for_mtp_iteration",
    "prefill_context_kv_only",
    "prefill_skip_draft_verification",
];
/// The tables list their values.
const NAMES: [&str; 6] = [
    REJECTION,
    SAMPLING,
    "draft_lm_head_quantization",
    "attention_backend",
    "moe_backend",
    "kv_cache_dtype",
];
const DRAFT_CONTEXT: &str = "draft_decode_context_parallel_size";
const SHORTEST_NGRAM: &str = "prompt_lookup_min";
const LONGEST_NGRAM: &str = "prompt_lookup_max";

pub fn check(case: &mut FlagCase) {
    let mut config = flags::config(case.flags);
    config.retain(|key, value| {
        case.release.can("key", key) && !value.as_str().is_some_and(open::is_open)
    });
    for (key, value) in &config {
        if let Some(help) = fault(case, key, value).or_else(|| clash(case, &config, key)) {
            let what = format!("refuses the value {value} for `{key}`");
            let is_optional = key != flags::TOKENS;
            case.report(Code::EngineFlags, what, help)
                .fixed_by(is_optional.then(|| flags::without_key(key)));
        }
    }
}

/// What to do about a value that is wrong by itself.
fn fault(case: &FlagCase, key: &str, value: &Value) -> Option<String> {
    let name = value.as_str().unwrap_or_default();
    let span = if COUNTS.contains(&key) {
        let help = "give a whole number from 1";
        return count(value).is_none().then(|| help.to_owned());
    } else if SWITCHES.contains(&key) {
        let help = "give true or false";
        return flags::truth(value).is_none().then(|| help.to_owned());
    } else if key == "attention_backend" {
        let listed = case
            .release
            .span("value", &format!("{key}={}", name.to_uppercase()));
        listed.or(name.eq_ignore_ascii_case("auto").then_some(Span::ALWAYS))
    } else if NAMES.contains(&key) {
        case.release.span("value", &format!("{key}={name}"))
    } else if key == "quantization" {
        case.release.span("quantisation", name)
    } else {
        return None;
    };
    match span {
        Some(span) if case.has(span) => None,
        Some(span) => Some(format!("remove that key, or {}", use_a_release_in(span))),
        None => Some("correct or remove that key".to_owned()),
    }
}

/// What to do about a value that is wrong beside another.
fn clash(case: &FlagCase, config: &Map<String, Value>, key: &str) -> Option<String> {
    let own = count(&config[key]);
    let is_ngram = (config.get("method").and_then(Value::as_str))
        .is_some_and(|method| method.starts_with("ngram"));
    match key {
        "subfolder" if config.contains_key("model") => Some("give it or `model`, not both".into()),
        SHORTEST_NGRAM if is_ngram && own? > count(config.get(LONGEST_NGRAM)?)? => {
            Some(format!("give no more than `{LONGEST_NGRAM}`"))
        }
        DRAFT_CONTEXT if ![1, flags::size(case.flags, DECODE_CONTEXT)].contains(&own?) => {
            Some(format!("give 1, or the value of `{DECODE_CONTEXT}`"))
        }
        _ => None,
    }
}

/// As pydantic reads one, which also takes `"3"` and `3.0`.
pub(super) fn count(value: &Value) -> Option<usize> {
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())?;
    (number >= 1.0 && number.fract() == 0.0).then_some(number as usize)
}

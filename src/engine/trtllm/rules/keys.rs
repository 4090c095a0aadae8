//! The method's class takes each key of the speculative config, and its value (llmapi/llm_args.py).

use serde_json::{Map, Value};

use super::coverage::was_read;
use super::values::{self, Takes};
use crate::engine::FlagCase;
use crate::engine::trtllm::flags::{
    self, DRAFT_KEYS, DYNAMIC, LENGTH, METHOD, MTP_LENGTH, TAPS, TOPK, TOTAL,
};
use crate::finding::Code;
use crate::support::text::nearest;

const LONGEST_NGRAM: &str = "max_matching_ngram_size";

/// The keys that are audited.
const KEYS: [(&str, Takes); 24] = [
    (DRAFT_KEYS[0], Takes::Text),
    (DRAFT_KEYS[1], Takes::Text),
    (LENGTH, Takes::Positive),
    (MTP_LENGTH, Takes::Positive),
    (DYNAMIC, Takes::Switch),
    (TOPK, Takes::Whole),
    (TOTAL, Takes::Whole),
    (TAPS, Takes::Wholes),
    ("eagle3_one_model", Takes::SwitchAt(true)),
    ("mtp_eagle_one_model", Takes::SwitchAt(true)),
    ("use_mtp_vanilla", Takes::SwitchAt(false)),
    ("allow_advanced_sampling", Takes::Switch),
    ("use_relaxed_acceptance_for_thinking", Takes::Switch),
    ("relaxed_topk", Takes::Whole),
    ("relaxed_delta", Takes::Number),
    ("begin_thinking_phase_token", Takes::Whole),
    ("end_thinking_phase_token", Takes::Whole),
    ("max_concurrency", Takes::Whole),
    ("acceptance_window", Takes::Count),
    ("acceptance_length_threshold", Takes::Number),
    (LONGEST_NGRAM, Takes::Positive),
    ("is_keep_all", Takes::Switch),
    ("is_use_oldest", Takes::Switch),
    ("is_public_pool", Takes::Switch),
];

/// Null is their default, or means the same.
const MAY_BE_NULL: [&str; 10] = [
    DRAFT_KEYS[0],
    DRAFT_KEYS[1],
    LENGTH,
    DYNAMIC,
    TOPK,
    TOTAL,
    TAPS,
    "max_concurrency",
    "acceptance_window",
    "acceptance_length_threshold",
];

pub fn check(case: &mut FlagCase, method: &str) {
    let mut config = flags::config(case.flags);
    config.shift_remove(METHOD);
    refuse_unknown(case, method, &config);
    if DRAFT_KEYS[..2].iter().all(|key| config.contains_key(*key)) {
        let what = format!("refuses `{}` beside `{}`", DRAFT_KEYS[1], DRAFT_KEYS[0]);
        case.report(Code::EngineFlags, what, "keep only one of them");
    }
    let counts_as_unset =
        |key: &str| MAY_BE_NULL.contains(&key) || KEYS.iter().all(|(own, _)| *own != key);
    config.retain(|key, value| {
        !(value.is_null() && counts_as_unset(key))
            && case.release.can("key", &format!("{method}.{key}"))
    });
    for (key, value) in &config {
        // For MTP it is overwritten before it is looked at, which the tree's rule says.
        if !(method == "MTP" && key == LENGTH && flags::whole(value).is_some()) {
            values::check(case, &KEYS, key, value);
        }
    }
    let needed = [Some(LENGTH), was_read(case).then_some(LONGEST_NGRAM)];
    for key in needed.into_iter().flatten() {
        if method == "NGram" && !config.contains_key(key) {
            let what = format!("refuses `NGram` with no `{key}`");
            case.report(Code::EngineFlags, what, format!("add `{key}`"));
        }
    }
}

/// `owner` is a method or a table of the YAML file, whose class forbids any other key.
pub fn refuse_unknown(case: &mut FlagCase, owner: &str, given: &Map<String, Value>) {
    let prefix = format!("{owner}.");
    let rows = case.release.names("key").into_iter();
    let known = Vec::from_iter(rows.filter_map(|row| row.strip_prefix(&prefix)));
    for key in given.keys().filter(|key| !known.contains(&key.as_str())) {
        let meant = (key == DRAFT_KEYS[2]).then_some(DRAFT_KEYS[0]);
        let help = match meant.or(nearest(key, known.iter().copied())) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "remove it, or use a release that has it".to_owned(),
        };
        let what = format!("refuses the key `{key:.60}` for `{owner}`");
        case.report(Code::EngineFlags, what, help);
    }
}

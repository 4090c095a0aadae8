//! The method's class takes each key of the speculative config, and its value (llmapi/llm_args.py).

use serde_json::{Map, Value};

use super::coverage::{unaudited, was_read};
use crate::engine::FlagCase;
use crate::engine::flags::truth;
use crate::engine::trtllm::flags::{
    self, DRAFT_KEYS, DYNAMIC, LENGTH, METHOD, MTP_LENGTH, TAPS, TOPK, TOTAL,
};
use crate::finding::Code;
use crate::support::text::nearest;

const LONGEST_NGRAM: &str = "max_matching_ngram_size";

#[derive(Clone, Copy)]
enum Takes {
    Positive,
    Whole,
    /// Zero or more.
    Count,
    Number,
    Switch,
    /// A switch that is audited only in this position.
    SwitchAt(bool),
    Ids,
    Text,
}

/// The keys that are audited.
const KEYS: [(&str, Takes); 24] = [
    (DRAFT_KEYS[0], Takes::Text),
    (DRAFT_KEYS[1], Takes::Text),
    (LENGTH, Takes::Positive),
    (MTP_LENGTH, Takes::Positive),
    (DYNAMIC, Takes::Switch),
    (TOPK, Takes::Whole),
    (TOTAL, Takes::Whole),
    (TAPS, Takes::Ids),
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

pub fn check(case: &mut FlagCase, method: &str) {
    let mut config = flags::config(case.flags);
    config.shift_remove(METHOD);
    refuse_unknown(case, method, &config);
    if DRAFT_KEYS[..2].iter().all(|key| config.contains_key(*key)) {
        let what = format!("refuses `{}` beside `{}`", DRAFT_KEYS[1], DRAFT_KEYS[0]);
        case.report(Code::EngineFlags, what, "keep only one of them");
    }
    config.retain(|key, set| !set.is_null() && case.release.can("key", &format!("{method}.{key}")));
    for (key, value) in &config {
        // For MTP it is overwritten before it is looked at, which the tree's rule says.
        if !(method == "MTP" && key == LENGTH && flags::whole(value).is_some()) {
            check_value(case, key, value);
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

fn check_value(case: &mut FlagCase, key: &str, value: &Value) {
    let Some((_, takes)) = KEYS.into_iter().find(|(own, _)| *own == key) else {
        return unaudited(case, format!("is given `{key}`"));
    };
    let is_whole = |value: &Value| flags::whole(value).is_some();
    let (is_taken, wanted) = match takes {
        Takes::SwitchAt(usual) if truth(value) == Some(!usual) => {
            return unaudited(case, format!("is given `{key}: {value}`"));
        }
        Takes::Count => (
            flags::whole(value) >= Some(0),
            "a whole number that is not negative",
        ),
        Takes::Positive => (flags::whole(value) > Some(0), "a whole number above 0"),
        Takes::Whole => (is_whole(value), "a whole number"),
        Takes::Number => (
            flags::number(value) >= Some(0.0),
            "a number that is not negative",
        ),
        Takes::Switch | Takes::SwitchAt(_) => (truth(value).is_some(), "true or false"),
        Takes::Ids => {
            let is_a_list = value.as_array().is_some_and(|ids| ids.iter().all(is_whole));
            (is_a_list, "a list of layers' numbers")
        }
        Takes::Text => (value.is_string(), "a repository or a folder"),
    };
    if !is_taken {
        let what = format!("refuses the value {:.40} for `{key}`", value.to_string());
        case.report(Code::EngineFlags, what, format!("give it {wanted}"));
    }
}

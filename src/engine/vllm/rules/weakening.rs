//! No key of the draft's config or of the speculative config weakens the draft or switches it off.

use serde::Deserialize;
use serde_json::Value;

use crate::checkpoint::{Kind, Model};
use crate::engine::case::{Case, SHORTEST_CHAT};
use crate::engine::vllm::flags;
use crate::finding::Code;

const SCHEDULE: &str = "num_speculative_tokens_per_batch_size";
/// These are for the prefill node of a disaggregated server.
const PREFILL_KEYS: [&str; 2] = ["prefill_context_kv_only", "prefill_skip_draft_verification"];

pub fn check(case: &mut Case) {
    let draft = case.models.draft;
    if case.models.has_a_llama_layer() {
        let help = "remove `bias` from the draft's config; vLLM reads it for nothing else";
        // An EAGLE3 head's `fc.bias` needs the key, though vLLM drops that tensor.
        let is_needed =
            draft.eagle3().is_some() && case.models.draft_ships(&draft.names.top("fc.bias"));
        case.check_unloaded_biases(help, (!is_needed).then(|| draft.sizes.unset("bias")));
    }
    if !matches!(draft.kind, Kind::Mtp(_)) {
        logit_scale(case);
    }
    let config = flags::config(case.flags);
    if let Some(length) = config.get("max_model_len").and_then(Value::as_u64) {
        drafting_limit(case, length as usize);
    }
    if let Some(ranges) = config
        .get(SCHEDULE)
        .filter(|_| case.release.can("key", SCHEDULE))
    {
        schedule(case, ranges);
    }
    let transfers = case.flags.has_any_key_of("--kv-transfer-config");
    for key in PREFILL_KEYS {
        let is_refused = case
            .findings
            .iter()
            .any(|f| f.code == Code::EngineFlags && f.message.contains(key));
        if flags::is_on(case.flags, key) && !transfers && !is_refused {
            let what = format!(
                "verifies no draft with `{key}`, and this server hands its requests to no other"
            );
            case.report(Code::EngineWeakens, what, "remove that key")
                .fixed_by([flags::without_key(key)]);
        }
    }
}

/// Another rule gives the warning for a STANDALONE draft, whose limit every runner keeps.
fn drafting_limit(case: &mut Case, length: usize) {
    if case.effective.worker != "V1"
        || case
            .effective
            .context_length
            .is_some_and(|served| served <= length)
    {
        return;
    }
    let code = if length < SHORTEST_CHAT {
        Code::EngineWeakens
    } else if case.models.draft.is_head() {
        Code::EngineShortContext
    } else {
        return;
    };
    let what = format!(
        "stops drafting for the whole batch once a sequence passes the draft's \
         `max_model_len`, {length}"
    );
    let fix = (code == Code::EngineWeakens).then(|| flags::without_key("max_model_len"));
    case.report(code, what, "remove that key").fixed_by(fix);
}

fn logit_scale(case: &mut Case) {
    const KEY: &str = "logit_scale";
    let draft = case.models.draft;
    let target = case.models.target;
    let scale = |model: &Model| model.sizes.get(KEY).and_then(Value::as_f64);
    let samples = flags::config(case.flags)
        .get("draft_sample_method")
        .is_some_and(|method| method != "greedy");
    let (code, effect) = match scale(draft) {
        Some(own) if own <= 0.0 => (
            Code::EngineWeakens,
            "its best token is never the one drafted",
        ),
        Some(own) if samples && own != 1.0 && Some(own) != scale(target) => (
            Code::EngineAmbiguous,
            "it samples at another temperature than the target",
        ),
        _ => return,
    };
    let what = format!("multiplies the draft's logits by its `{KEY}`, so {effect}");
    case.report(
        code,
        what,
        "remove that key, unless the draft was trained with it",
    )
    .at(draft.sizes.label(KEY, "here"))
    .fixed_by((code == Code::EngineWeakens).then(|| draft.sizes.unset(KEY)));
}

/// Each range is a first and a last batch size, and the tokens to draft there.
fn schedule(case: &mut Case, ranges: &Value) {
    let mut ranges = Vec::<(usize, usize, usize)>::deserialize(ranges).unwrap_or_default();
    ranges.sort_unstable();
    let is_valid = ranges.first().is_some_and(|(first, ..)| *first == 1)
        && ranges.iter().all(|(first, last, _)| first <= last)
        && ranges.is_sorted_by(|one, next| one.1 < next.0);
    if !is_valid {
        let help =
            "give ranges that start at 1 and do not overlap, such as [[1, 16, 3], [17, 64, 1]]";
        case.report(
            Code::EngineFlags,
            format!("refuses this `{SCHEDULE}`"),
            help,
        );
        return;
    }
    let largest = case.flags.number("--max-num-seqs").unwrap_or(usize::MAX);
    let reached = ranges.iter().filter(|(first, ..)| *first <= largest);
    let most = reached.map(|(.., tokens)| *tokens).max().unwrap_or(0);
    let declared = case
        .effective
        .tree
        .map_or(0, |tree| tree.draft_tokens.saturating_sub(1));
    let (code, what) = match most {
        0 => (Code::EngineWeakens, "never drafts".to_owned()),
        _ if ranges[0].2 == 0 => (
            Code::EngineOverrides,
            format!("drafts nothing for a batch of up to {}", ranges[0].1),
        ),
        _ if most < declared => (
            Code::EngineOverrides,
            format!("drafts at most {most} of the {declared} tokens"),
        ),
        _ => return,
    };
    let help = format!("give the smallest batches {declared} tokens, or remove that key");
    case.report(code, format!("{what} with this `{SCHEDULE}`"), help)
        .fixed_by((most == 0).then(|| flags::without_key(SCHEDULE)));
}

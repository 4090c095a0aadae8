//! SGLang's other flags leave the output exact, the draft pinned, and the server able to start.

use crate::engine::case::{Case, FlagCase, use_a_release_after};
use crate::engine::sglang::flags::{self, DRAFT_REVISION, THRESHOLDS, TOKEN_MAP};
use crate::engine::sglang::releases;
use crate::finding::{Code, Fix};
use crate::pair::{Method, Reference};

const SIMULATED_LENGTH: &str = "SGLANG_SIMULATE_ACC_LEN";
const SIMULATED_ROUTING: [&str; 2] = [
    "SGLANG_SIMULATE_UNIFORM_EXPERTS",
    "SGLANG_SIMULATE_ROUND_ROBIN_EXPERTS",
];

pub fn check(case: &mut Case) {
    check_flags(&mut case.of_flags());
    revisions(case);
    tokenizer_revision(case);
    if let Some(map) = case.flags.text(TOKEN_MAP) {
        token_map(case, map);
    }
}

fn token_map(case: &mut Case, map: &str) {
    let method = case.models.draft.method();
    let tensor = case.flags.number::<usize>("--tp-size").unwrap_or(1);
    let groups =
        flags::attention_groups(case.flags).filter(|_| case.flags.has("--enable-dp-lm-head"));
    let shards = tensor / groups.unwrap_or(1);
    if shards > 1 && matches!(method, Method::Eagle | Method::Nextn) {
        let what = format!(
            "crashes with `{TOKEN_MAP}` and `--tp-size {tensor}`: it looks the map's token ids up \
             in one of the {shards} shards of the target's output head"
        );
        let help = "remove the map, or serve on one GPU; an EAGLE3 head brings its own map";
        case.report(Code::EngineFlags, what, help)
            .fixed_by([Fix::remove_flag(TOKEN_MAP)]);
    }
    let what = match method {
        Method::Eagle3 => format!("ignores `{TOKEN_MAP}` under EAGLE3"),
        _ if std::path::Path::new(map).exists() || map.starts_with(['/', '.']) => return,
        _ => format!("fetches `{TOKEN_MAP}` from the hub with no revision, so it cannot be pinned"),
    };
    case.report(
        Code::EngineOverrides,
        what,
        "remove the flag, or give it a local file",
    )
    .fixed_by((method == Method::Eagle3).then(|| Fix::remove_flag(TOKEN_MAP)));
}

/// The output is the target's own.
pub fn check_flags(case: &mut FlagCase) {
    let flags = case.flags;
    for flag in THRESHOLDS {
        if let Some(threshold) = flags
            .number::<f64>(flag)
            .filter(|threshold| *threshold < 1.0)
        {
            let what = format!(
                "with `{flag} {threshold}` accepts tokens that the target would not have \
                 sampled, which changes the output"
            );
            case.report(
                Code::EngineLossy,
                what,
                "set it to 1.0, or accept the loss with `[[allow]]`",
            )
            .fixed_by([Fix::remove_flag(flag)]);
        }
    }
    let simulated = flags
        .env
        .get(SIMULATED_LENGTH)
        .and_then(|length| length.parse::<f64>().ok());
    if let Some(length) = simulated.filter(|length| *length > 0.0) {
        let what = format!(
            "fakes an acceptance length of {length} with {SIMULATED_LENGTH}, so its text \
             and its figures mean nothing"
        );
        case.report(Code::EngineSimulated, what, "unset that variable")
            .fixed_by([Fix::remove_env(SIMULATED_LENGTH)]);
    }
    for variable in SIMULATED_ROUTING
        .into_iter()
        .filter(|name| flags.switch(name) == Some(true))
    {
        let what =
            format!("fakes the choice of experts with {variable}, so its text means nothing");
        case.report(Code::EngineSimulated, what, "unset that variable")
            .fixed_by([Fix::remove_env(variable)]);
    }
    if let Some(device) = flags
        .text("--device")
        .filter(|device| ["cpu", "npu", "xpu"].contains(device))
    {
        let what = format!(
            "may verify greedily on `--device {device}`, whatever sampling a request asks for"
        );
        case.report(
            Code::EngineAmbiguous,
            what,
            "compare sampled output with and without the draft",
        );
    }
}

fn revisions(case: &mut Case) {
    let pair = case.models.pair;
    let revision = &case.effective.revision;
    let Some(Reference::Hub { repo, .. }) = pair.served_draft() else {
        return;
    };
    let pinned = revision
        .target
        .as_ref()
        .filter(|revision| *revision != "main");
    let is_another_repo = pair
        .draft
        .as_ref()
        .is_some_and(|draft| !draft.is_same_model(&pair.target));
    let span = releases::DRAFT_TAKES_THE_TARGETS_REVISION;
    // EAGLE3's config is read at the target's revision even where the draft has its own.
    let takes_the_targets = case.has(span)
        && (revision.draft == revision.target || case.models.draft.eagle3().is_some());

    if let Some(commit) = pinned.filter(|_| takes_the_targets && is_another_repo) {
        let what = format!(
            "applies the target's `--revision {commit}` to the draft, {repo}, which has no such \
             revision"
        );
        let help = format!(
            "download the draft and name its folder, or {}",
            use_a_release_after(span)
        );
        case.report(Code::EngineRevision, what, help)
            .fixed_by([Fix::DownloadDraft]);
    } else if case.lets_the_draft_float() {
        let what =
            format!("pins only the target with `--revision`; the draft, {repo}, follows `main`");
        let help = format!("pass `{DRAFT_REVISION} {}`", case.draft_commit());
        let fix = case.pin_the_draft();
        case.report(Code::EngineRevision, what, help).fixed_by(fix);
    }
}

fn tokenizer_revision(case: &mut Case) {
    let pair = case.models.pair;
    let pinned = case
        .effective
        .revision
        .target
        .as_ref()
        .filter(|revision| *revision != "main");
    if let Some(commit) = pinned.filter(|_| case.effective.tokenizer != "target")
        && Reference::parse(&case.effective.tokenizer)
            .is_ok_and(|r| matches!(r, Reference::Hub { .. }) && !r.is_same_model(&pair.target))
    {
        let what = format!(
            "applies the target's `--revision {commit}` to `--tokenizer-path`, which is another \
             repository"
        );
        case.report(
            Code::EngineRevision,
            what,
            "download the tokenizer, and name its folder",
        );
    }
}

//! SGLang takes a draft beside the way that it caches a hybrid target's recurrent states.

use super::conflict::is_on_amd;
use crate::engine::case::{Case, use_a_release_after};
use crate::engine::sglang::effective::begins_with_any;
use crate::engine::sglang::releases::{self, EXTRA_BUFFER_BY_DEFAULT};
use crate::finding::{Code, Fix};

const NO_RADIX: &str = "--disable-radix-cache";
const NO_OVERLAP: &str = "--disable-overlap-schedule";
const INTERVAL: &str = "--mamba-track-interval";
/// The old name, and the one since the extra buffer became the default.
const STRATEGY: [&str; 2] = ["--mamba-scheduler-strategy", "--mamba-radix-cache-strategy"];
const EXTRA_BUFFER: &str = "extra_buffer";

pub fn check(case: &mut Case) {
    let class = case.models.target_class();
    let mut hybrids = releases::HYBRIDS.iter();
    let Some((_, _, buffered)) =
        hybrids.find(|(classes, cached, _)| case.has(*cached) && begins_with_any(class, classes))
    else {
        return;
    };
    let flags = case.flags;
    let flag = STRATEGY[usize::from(case.has(EXTRA_BUFFER_BY_DEFAULT))];
    let strategy = flags.word_of(&STRATEGY).map_or("auto", |word| word);
    let has_buffer = buffered.is_some_and(|span| case.has(span));
    let asks_for_it = strategy.starts_with(EXTRA_BUFFER);
    if flags.has(NO_RADIX) {
        if asks_for_it && case.has(releases::NO_BUFFER_REFUSES_DRAFTS) {
            let what = format!("refuses `{flag} {strategy}` with `{NO_RADIX}`");
            case.report(Code::EngineFlags, what, "drop one of the two")
                .fixed_by([Fix::remove_flag(flag)]);
        }
    } else if asks_for_it && !has_buffer {
        let what = format!("has no `{flag} {strategy}` for a {class} target");
        let help = format!("remove that flag, and pass `{NO_RADIX}`");
        case.report(Code::EngineFlags, what, help)
            .fixed_by([Fix::remove_flag(flag), Fix::switch_on(NO_RADIX)]);
    } else if asks_for_it {
        lazy_buffer(case, flag, strategy);
        interval(case);
    } else if !case.has(EXTRA_BUFFER_BY_DEFAULT) {
        no_buffer(case, flag, has_buffer);
    } else if strategy == "no_buffer" && !flags.has(NO_OVERLAP) && !flags.has("--pp-size") {
        let what = format!("refuses `{flag} no_buffer` without `{NO_OVERLAP}`");
        case.report(Code::EngineFlags, what, format!("pass `{flag} auto`"))
            .fixed_by(
                STRATEGY
                    .into_iter()
                    .filter(|f| flags.has(f))
                    .map(Fix::remove_flag),
            );
    } else if has_buffer && !flags.has(NO_OVERLAP) {
        interval(case);
    }
}

fn no_buffer(case: &mut Case, flag: &str, has_buffer: bool) {
    let span = releases::NO_BUFFER_REFUSES_DRAFTS;
    if !case.has(span) || (case.has(releases::AMD_DROPS_THE_RADIX_CACHE) && is_on_amd(case)) {
        return;
    }
    let what = format!(
        "refuses any draft for a {} target while the radix cache is on and `{flag}` is \
         `no_buffer`, which are its defaults",
        case.models.target_class()
    );
    let (fix, words) = if has_buffer && !is_on_amd(case) {
        (
            Fix::set_flag(flag, EXTRA_BUFFER),
            format!("`{flag} {EXTRA_BUFFER}` or "),
        )
    } else {
        (Fix::switch_on(NO_RADIX), String::new())
    };
    let help = format!("pass {words}`{NO_RADIX}`, or {}", use_a_release_after(span));
    case.report(Code::EngineFlags, what, help).fixed_by([fix]);
}

fn lazy_buffer(case: &mut Case, flag: &str, strategy: &str) {
    let span = match &*case.effective.method {
        "DFLASH" => releases::LAZY_BUFFER_REFUSES_DFLASH,
        _ => releases::LAZY_BUFFER_REFUSES_DRAFTS,
    };
    if strategy != EXTRA_BUFFER && case.has(span) {
        let what = format!("refuses `{flag} {strategy}` with a draft");
        let help = format!(
            "pass `{flag} {EXTRA_BUFFER}`, or {}",
            use_a_release_after(span)
        );
        case.report(Code::EngineFlags, what, help)
            .fixed_by([Fix::set_flag(flag, EXTRA_BUFFER)]);
    }
}

/// It looks before it chooses a tree, so only a count that is given is held to the interval.
fn interval(case: &mut Case) {
    let tokens = case.models.pair.intent.tree.draft_tokens;
    if let Some((interval, tokens)) = case.flags.number::<usize>(INTERVAL).zip(tokens)
        && interval < tokens
    {
        let what = format!("refuses `{INTERVAL} {interval}` with {tokens} draft tokens");
        let help = format!("raise it to {tokens} or more, or remove it");
        case.report(Code::EngineFlags, what, help)
            .fixed_by([Fix::remove_flag(INTERVAL)]);
    }
}

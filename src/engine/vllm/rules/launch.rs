//! vLLM takes this speculative config and keeps the output exact.

use crate::checkpoint::{Kind, mtp};
use crate::engine::case::{Case, FlagCase, use_a_release_in};
use crate::engine::vllm::flags::{self, CONFIG, REJECTION, TOKENS};
use crate::engine::vllm::releases;
use crate::engine::vllm::runner::v2_lacks;
use crate::finding::{Code, Fix};
use crate::pair::TreeShape;

pub fn check(case: &mut Case) {
    old_flags(&mut case.of_flags());
    keys(&mut case.of_flags());
    length(case);
    misplaced_keys(case);
    parallelism(case);
    runner(case);
}

pub fn check_flags(case: &mut FlagCase) {
    old_flags(case);
    keys(case);
    let config = flags::config(case.flags);
    let text = |key| config.get(key).and_then(|value| value.as_str());
    if let Some(name) = text("method").filter(|name| !case.release.can("method", name)) {
        let span = case.release.span("method", name);
        let help = span.map_or("correct it".to_owned(), use_a_release_in);
        case.report(Code::EngineMethod, format!("has no method `{name}`"), help);
    }
    if text("method").is_some_and(|name| name.starts_with("ngram")) && !config.contains_key(TOKENS)
    {
        let help = format!("set `\"{TOKENS}\": 3`");
        case.report(
            Code::EngineTree,
            format!("has no default for `{TOKENS}`"),
            help,
        );
    }
    let code = match text(REJECTION) {
        Some("synthetic") => Code::EngineSimulated,
        Some("fly") => Code::EngineLossy,
        _ => return,
    };
    let what = format!("does not give the target's own output with this `{REJECTION}`");
    case.report(code, what, "remove that key")
        .fixed_by([flags::without_key(REJECTION)]);
}

/// Where no release is stated, they show that it is older than the tables.
fn old_flags(case: &mut FlagCase) {
    let mut old = flags::OLD_FLAGS.into_iter();
    let Some((flag, key)) = old.find(|(flag, _)| case.flags.has(flag)) else {
        return;
    };
    let code = if case.is_stated {
        Code::EngineFlags
    } else {
        Code::EngineNotAudited
    };
    let what = format!("refuses `{flag}`, which only releases from before draftlock's rules take");
    case.report(
        code,
        what,
        format!("give it as the key `{key}` of `{CONFIG}`"),
    );
}

fn keys(case: &mut FlagCase) {
    for typed in flags::typed_config(case.flags).keys() {
        let key = if case.has(releases::HYPHENS_IN_KEYS) {
            typed.replace('-', "_")
        } else {
            typed.clone()
        };
        if key == "speculative_token_tree" {
            let what = "verifies one chain, so `speculative_token_tree` gives no tree";
            case.report(
                Code::EngineTree,
                what,
                format!("remove it, and set `{TOKENS}` to the tree's depth"),
            );
        } else if !case
            .release
            .can("key", key.split('.').next().unwrap_or(&key))
        {
            let help = case
                .release
                .span("key", &key)
                .map_or("remove or correct it".to_owned(), use_a_release_in);
            case.report(
                Code::EngineFlags,
                format!("refuses the key `{typed}` in `{CONFIG}`"),
                help,
            );
        }
    }
}

fn length(case: &mut Case) {
    let draft = case.models.draft;
    let declared = case.models.pair.intent.tree;
    let Some(tree) = case.effective.tree else {
        case.report(
            Code::EngineTree,
            format!("has no default for `{TOKENS}`"),
            format!("set `\"{TOKENS}\": 3`"),
        )
        .fixed_by([declared.shape().as_a_chain().into()]);
        return;
    };
    let tokens = tree.draft_tokens.saturating_sub(1);
    if declared.topk > Some(1) {
        let what = format!(
            "drafts one chain, and cannot run the tree {}",
            declared.shape()
        );
        let label = case.tree_key("topk");
        case.report(
            Code::EngineTree,
            what,
            format!("use the chain {tree}, which is `\"{TOKENS}\": {tokens}`"),
        )
        .at(label)
        .fixed_by([tree.into()]);
    }
    if let (Kind::Mtp(_), (Some(key), modules @ 2..)) = (&draft.kind, mtp::promised(draft))
        && tokens > modules
        && !tokens.is_multiple_of(modules)
    {
        let what = format!("needs `{TOKENS}`, {tokens}, to be a multiple of `{key}`, {modules}");
        let steps = tokens / modules * modules;
        case.report(Code::EngineTree, what, format!("set it to {steps}"))
            .fixed_by([TreeShape { steps, ..tree }.effective().into()]);
    }
}

/// Keys that the release has, and refuses for this launch.
fn misplaced_keys(case: &mut Case) {
    let config = flags::config(case.flags);
    let method = case.effective.method.as_str();
    let is_given = |key: &str| {
        config
            .get(key)
            .is_some_and(|value| key != "prefill_context_kv_only" || value != false)
            && case.release.can("key", key)
    };
    let mut refused: Vec<(&str, String)> = releases::KEYS_OF_METHODS
        .into_iter()
        .filter(|(_, methods, from)| case.release.version >= *from && !methods.contains(&method))
        .map(|(key, ..)| (key, format!("with the method `{method}`")))
        .collect();
    let is_synthetic = config.get(REJECTION).is_some_and(|m| m == "synthetic");
    if !is_synthetic {
        let keys = ["synthetic_acceptance_rates", "synthetic_acceptance_length"];
        refused.extend(keys.map(|key| (key, "without synthetic acceptance".into())));
    }
    let head = case.models.draft.eagle3();
    if head.is_some_and(|head| head.draft_vocab != case.models.target.vocab) {
        let why = "for a head that has an output head of its own";
        refused.push(("draft_lm_head_quantization", why.into()));
    }
    let scale = config
        .get("draft_temperature_scale")
        .and_then(|scale| scale.as_f64());
    let samples = config
        .get(flags::SAMPLING)
        .is_some_and(|method| method == "probabilistic");
    if scale.is_some_and(|scale| scale < 0.0 || (scale > 0.0 && !samples)) {
        let why = "unless it is 0, or positive with the `draft_sample_method` `probabilistic`";
        refused.push(("draft_temperature_scale", why.into()));
    }
    let is_its_own = |key: &str| key == "xpress_topc" && super::xpress::of(case).is_some();
    refused.retain(|(key, _)| is_given(key) && !is_its_own(key));
    for (key, why) in refused {
        case.report(
            Code::EngineFlags,
            format!("refuses `{key}` {why}"),
            "remove that key",
        )
        .fixed_by([flags::without_key(key)]);
    }
}

fn parallelism(case: &mut Case) {
    const KEY: &str = "draft_tensor_parallel_size";
    let targets = flags::size(case.flags, flags::TENSOR);
    let own = flags::config(case.flags)
        .get(KEY)
        .and_then(|size| size.as_u64())
        .map_or(targets, |size| size as usize);
    let must_be_equal = !case.models.draft.is_head() && case.effective.worker == "V1";
    if own != targets && (own != 1 || must_be_equal) {
        let what = format!("refuses a `{KEY}` of {own} beside the target's {targets}");
        case.report(Code::EngineFlags, what, "remove that key")
            .fixed_by([flags::without_key(KEY)]);
    } else {
        case.check_shares(own, "choose a `--tensor-parallel-size` that does");
    }
}

/// Left to itself, vLLM falls back on V1.
fn runner(case: &mut Case) {
    if let Some(feature) = v2_lacks(case.release, case.models)
        && case.effective.worker == "V2"
    {
        let what = format!("cannot run {feature} on model runner V2, which this launch asks for");
        let is_forced = case.flags.switch(flags::RUNNER) == Some(true);
        let help = if is_forced {
            format!("unset {}", flags::RUNNER)
        } else {
            format!("do without {feature}")
        };
        case.report(Code::EngineFlags, what, help)
            .fixed_by(is_forced.then(|| Fix::remove_env(flags::RUNNER)));
    }
}

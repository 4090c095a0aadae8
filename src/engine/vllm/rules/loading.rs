//! The context length, RoPE and quantisation that vLLM gives the draft are ones that work.

use crate::checkpoint::ConfigClass;
use crate::engine::case::{Case, SHORTEST_CHAT, use_a_release_in};
use crate::engine::vllm::lengths::{self, ShortLimit};
use crate::engine::vllm::{flags, releases};
use crate::finding::{Code, Fix};

pub fn check(case: &mut Case) {
    targets_context(case);
    context(case);
    rope(case);
    told_quantisation(case);
}

fn targets_context(case: &mut Case) {
    let target = case.models.target;
    let limit =
        lengths::position_limit(case.release, target).max(target.sizes.index("model_max_length"));
    if let Some((asked, limit)) = flags::max_model_len(case.flags).zip(limit)
        && asked > limit
        && !flags::overrides_the_config(case.flags)
    {
        let what =
            format!("refuses a `--max-model-len` of {asked} where the target allows {limit}");
        let help = format!("pass `--max-model-len {limit}`");
        // A launch line may set the variable unseen.
        let fix =
            (!case.models.pair.is_launch_line).then(|| Fix::set_flag("--max-model-len", limit));
        case.refuses_without(
            flags::LONGER_CONTEXT,
            Code::EngineContext,
            &what,
            &help,
            fix,
        );
    }
}

fn context(case: &mut Case) {
    let models = case.models;
    let served = lengths::served_length(case.release, case.models.target);
    let default = ConfigClass::default(&models.draft.family, "max_position_embeddings");
    let limit = lengths::draft_limit(case.release, models.draft).or(default.map(|n| n as usize));
    let (Some(limit), Some(served)) = (limit, served) else {
        return;
    };
    let label = models
        .draft
        .sizes
        .label("max_position_embeddings", "the draft's limit");
    // The draft's config is read with this length before its limit is raised.
    let most =
        lengths::position_limit(case.release, models.draft).map_or(served, |own| own.min(served));
    if let Some(asked) = flags::config(case.flags)
        .get("max_model_len")
        .and_then(|length| length.as_u64())
        && asked > most as u64
    {
        let what = format!("refuses a draft `max_model_len` of {asked}, which is over {most}");
        case.report(Code::EngineFlags, what, "remove that key")
            .fixed_by([flags::without_key("max_model_len")]);
    }
    if limit >= served {
        return;
    }
    let source = if case.flags.has("--max-model-len") {
        "`--max-model-len`"
    } else {
        "the target's config"
    };
    let key = if lengths::typed_limit(case.release, models.draft) == Some(limit) {
        "max_model_len"
    } else {
        "max_position_embeddings"
    };
    let lengths = format!(
        "the draft's `{key}` allows {limit}, and the served length, from \
         {source}, is {served}"
    );
    let (code, outcome) = match lengths::short_limit(case.release, models) {
        ShortLimit::Crashes => (
            Code::EngineContext,
            "crashes on the first sequence past the draft's limit",
        ),
        ShortLimit::Unguarded => (
            Code::EngineShortContext,
            "has no guard for a sequence past the draft's limit",
        ),
        ShortLimit::StopsDrafting => (
            Code::EngineShortContext,
            "stops drafting for the whole batch once a sequence passes the draft's limit",
        ),
        ShortLimit::LowersTheServers if limit < SHORTEST_CHAT => (
            Code::EngineWeakens,
            "lowers the server's `max_model_len` to the draft's limit, which no chat fits in",
        ),
        ShortLimit::LowersTheServers => (
            Code::EngineShortContext,
            "lowers the server's `max_model_len` to the draft's limit",
        ),
        ShortLimit::Raised => (
            Code::EngineShortContext,
            "runs the draft past its limit, where acceptance may fall",
        ),
    };
    let help = match code {
        Code::EngineContext => format!(
            "pass `--max-model-len {limit}`, or {}",
            use_a_release_in(releases::RAISES_A_HEADS_LIMIT)
        ),
        Code::EngineWeakens => format!("raise the draft's `{key}`"),
        _ => format!("pass `--max-model-len {limit}`, or measure the pair on long prompts"),
    };
    let fix = (code == Code::EngineContext).then(|| Fix::set_flag("--max-model-len", limit));
    case.report(code, format!("{outcome}: {lengths}"), help)
        .at(label)
        .fixed_by(fix);
}

/// In a nested config the keys are applied in order, and the later one replaces the earlier whole.
fn rope(case: &mut Case) {
    let draft = case.models.draft;
    let place = |key: &str| draft.sizes.keys().position(|other| other == key);
    let is_replaced =
        place("rope_parameters").is_some_and(|first| place("rope_scaling") > Some(first));
    let theta = draft.rope().map_or(1e4, |rope| rope.base);
    let has_fallback = draft.sizes.get("rope_theta").is_some()
        || draft
            .sizes
            .section("rope_scaling")
            .is_some_and(|rope| rope.get("rope_theta").is_some());
    if case.models.is_speculators() && is_replaced && !has_fallback && theta != 1e4 {
        let what = format!(
            "lets `rope_scaling` replace `rope_parameters`, so the draft runs with a \
             `rope_theta` of 10000 where it declares {theta}"
        );
        let label = draft.sizes.label("rope_scaling", "comes later");
        case.report(
            Code::EngineRope,
            what,
            "remove `rope_scaling` from `transformer_layer_config`",
        )
        .at(label)
        .fixed_by([match draft.sizes.section("rope_scaling") {
            Some(scaling) => scaling.set("rope_theta", theta),
            None => draft.sizes.unset("rope_scaling"),
        }]);
    }
}

fn told_quantisation(case: &mut Case) {
    let files = case.models.draft_files;
    let asked = flags::config(case.flags)
        .get("quantization")
        .and_then(|name| name.as_str().map(str::to_owned));
    if let Some(scheme) = asked.filter(|s| {
        files.quantisation.is_none() && ["awq", "gptq"].iter().any(|stored| s.starts_with(stored))
    }) {
        let what =
            format!("is told that the draft is {scheme}, and it is stored in floating point");
        case.report(
            Code::EngineQuantisation,
            what,
            "remove `quantization` from the speculative config",
        )
        .fixed_by([flags::without_key("quantization")]);
    }
}

//! The dtype, context length, RoPE and quantisation that SGLang gives the draft are ones that work.

use crate::checkpoint::ConfigClass;
use crate::engine::case::{Case, use_a_release_after, use_a_release_in};
use crate::engine::dtype_in_full;
use crate::engine::sglang::flags::{DRAFT_QUANTIZATION, LONGER_CONTEXT, OVERRIDES};
use crate::engine::sglang::{effective, releases};
use crate::finding::{Code, Fix};
use crate::support::text::join;

/// These need settings that only a checkpoint saved in that scheme has.
const STORED_SCHEMES: [&str; 9] = [
    "awq",
    "awq_marlin",
    "gptq",
    "gptq_marlin",
    "moe_wna16",
    "auto-round",
    "petit_nvfp4",
    "qoq",
    "compressed-tensors",
];

pub fn check(case: &mut Case) {
    dtype(case);
    context(case);
    rope(case);
    imposed_quantisation(case);
    let overrides = case.flags.object(OVERRIDES);
    if !overrides.is_empty() && case.models.pair.draft.is_some() {
        let what = format!(
            "applies `{OVERRIDES}` to the draft's config too: {}",
            join(overrides.keys())
        );
        let sizes = [
            "num_hidden_layers",
            "hidden_size",
            "intermediate_size",
            "num_attention_heads",
            "architectures",
        ];
        let reshapes = |key: &&str| {
            overrides
                .get(*key)
                .is_some_and(|value| Some(value) != case.models.draft.sizes.get(key))
        };
        let code = if sizes.iter().any(reshapes) {
            Code::EngineFlags
        } else {
            Code::EngineOverrides
        };
        case.report(
            code,
            what,
            "if they are for the target alone, put them in a copy of its config",
        );
    }
}

fn dtype(case: &mut Case) {
    let dtype = &case.effective.dtype;
    let target = dtype_in_full(&dtype.target);
    let draft = dtype_in_full(&dtype.draft);
    // A STANDALONE draft shares no tensor with its target.
    if target != draft && case.models.draft.is_head() {
        let what = format!(
            "runs the target in {target} and the draft in {draft}, each by its own config, and \
             crashes where they meet"
        );
        let label = case.draft_key("dtype").or(case.draft_key("torch_dtype"));
        let shared = if case.models.overflows_in_float16() {
            draft
        } else {
            target
        };
        case.report(Code::EngineDtype, what, format!("pass `--dtype {shared}`"))
            .at(label)
            .fixed_by([Fix::set_flag("--dtype", shared)]);
    }
    case.check_overflow("pass `--dtype bfloat16`");
}

fn context(case: &mut Case) {
    // The server refuses a length that either side's config does not allow.
    let sides =
        [("draft", case.models.draft), ("target", case.models.target)].map(|(side, model)| {
            let default = ConfigClass::default(&model.family, "max_position_embeddings");
            (
                side,
                model,
                effective::derived_length(case.release, model)
                    .unwrap_or((default.map_or(2048, |n| n as usize), "default length")),
            )
        });
    let [drafts, targets] = sides;
    let (side, model, (limit, key)) = if targets.2.0 < drafts.2.0 {
        targets
    } else {
        drafts
    };
    let Some(served) = case
        .effective
        .context_length
        .filter(|served| *served > limit)
    else {
        return;
    };
    let source = if case.flags.has("--context-length") {
        "`--context-length`"
    } else {
        "the target's config"
    };
    let lengths =
        format!("a context of {served}, from {source}, and the {side}'s `{key}` allows {limit}");
    let is_allowed = case.flags.switch("SGLANG_IS_IN_CI") == Some(true)
        || case
            .flags
            .switch(LONGER_CONTEXT)
            .unwrap_or(case.has(releases::LONGER_CONTEXT_BY_DEFAULT));
    let label = model.sizes.label(key, "the limit");
    if is_allowed {
        let help = "acceptance may fall beyond that length; measure it on long prompts";
        case.report(Code::EngineShortContext, format!("serves {lengths}"), help)
            .at(label);
    } else {
        let help = format!(
            "pass `--context-length {limit}`, or set {LONGER_CONTEXT}=1 to run the draft past \
             its limit"
        );
        // A draft past its limit is only slower, where a shorter context would turn requests away.
        let fix = match side {
            "draft" => Fix::set_env(LONGER_CONTEXT, "1"),
            _ => Fix::set_flag("--context-length", limit),
        };
        case.report(
            Code::EngineContext,
            format!("refuses to start with {lengths}"),
            help,
        )
        .at(label)
        .fixed_by([fix]);
    }
}

fn rope(case: &mut Case) {
    let draft = case.models.draft;
    let Some(trained) = draft.rope() else { return };
    let sizes = &draft.sizes;
    let top = draft
        .sizes
        .get("rope_theta")
        .and_then(|theta| theta.as_f64());
    let nested = sizes.section("rope_parameters");
    let kind = nested
        .as_ref()
        .and_then(|rope| rope.text("rope_type"))
        .filter(|kind| *kind != "default");
    let lost = kind.filter(|_| sizes.get("rope_scaling").is_none() && draft.dflash().is_none());
    let has_always_read_it = draft.family.starts_with("qwen3_5");
    let (used, why, help, fixes) =
        if draft.dflash().is_some() && case.has(releases::DFLASH_LOSES_ROPE_THETA) {
            (
                1e6,
                "does not find a DFlash draft's RoPE base",
                use_a_release_after(releases::DFLASH_LOSES_ROPE_THETA),
                Vec::from_iter(case.upgrade_past(releases::DFLASH_LOSES_ROPE_THETA)),
            )
        } else if nested.is_some() && !case.has(releases::ROPE_PARAMETERS) && !has_always_read_it {
            let help = format!(
                "copy it to top-level `rope_theta` and `rope_scaling`, or {}",
                use_a_release_in(releases::ROPE_PARAMETERS)
            );
            let mut fixes = vec![sizes.set("rope_theta", trained.base)];
            let parameters = sizes.get("rope_parameters").filter(|_| lost.is_some());
            fixes.extend(parameters.map(|all| sizes.set("rope_scaling", all.clone())));
            (
                top.unwrap_or(1e4),
                "does not read `rope_parameters`",
                help,
                fixes,
            )
        } else {
            return;
        };

    if used != trained.base || lost.is_some() {
        let scaling = lost.map_or(String::new(), |kind| format!(" with {kind} scaling"));
        let what = format!(
            "{why}, so the draft runs with a `rope_theta` of {used} where it declares {}{scaling}",
            trained.base
        );
        let label = sizes
            .label("rope_parameters", "declared here")
            .or(sizes.label("rope_theta", "declared here"));
        case.report(Code::EngineRope, what, help)
            .at(label)
            .fixed_by(fixes);
    }
}

fn imposed_quantisation(case: &mut Case) {
    let is_plain =
        case.models.draft_files.quantisation.is_none() && case.models.pair.draft.is_some();
    let has_flag = case.release.takes(DRAFT_QUANTIZATION);
    let Some(scheme) = effective::imposed_quantisation(case.release).filter(|_| is_plain) else {
        return;
    };
    let stored = case
        .models
        .draft_files
        .tensors
        .iter()
        .flat_map(|t| t.by_name.values());
    let dtype = stored
        .max_by_key(|info| info.shape.len())
        .map_or(String::new(), |info| info.dtype.to_string());
    let help = if has_flag {
        format!(
            "pass `{DRAFT_QUANTIZATION} unquant`, or drop `--quantization`, which the target's \
             config makes needless"
        )
    } else {
        "drop `--quantization`, which the target's config makes needless".to_owned()
    };
    let what = format!(
        "applies `--quantization {scheme}` to the draft too, whose modules are all stored as \
         {dtype}"
    );
    if STORED_SCHEMES.contains(&scheme)
        || (scheme.starts_with("modelopt") && case.has(releases::MODELOPT_NEEDS_A_CONFIG))
    {
        let fix = if has_flag {
            Some(Fix::set_flag(DRAFT_QUANTIZATION, "unquant"))
        } else {
            case.models
                .target
                .quantised
                .then(|| Fix::remove_flag("--quantization"))
        };
        case.report(
            Code::EngineQuantisation,
            format!("{what}, and fails for want of its settings"),
            help,
        )
        .fixed_by(fix);
    } else if !case.flags.has(DRAFT_QUANTIZATION) {
        case.report(Code::EngineOverrides, what, help);
    }
}

//! The files that the engine will load are the ones that were audited.

use super::{Case, UNTRIED};
use crate::engine::{EngineId, vllm};
use crate::finding::Code;
use crate::pair::Reference;
use crate::source::Origin;
use crate::support::secrets;

/// Each with what it takes from elsewhere.
const SWAPPING_FLAGS: [(&str, &str); 4] = [
    ("--hf-config-path", "the target's config"),
    ("--decrypted-config-file", "the target's config"),
    ("--decrypted-draft-config-file", "the draft's config"),
    ("--model-class-overrides", "its model classes"),
];
const SWAPPING_VARIABLES: [(EngineId, &str, &str); 2] = [
    (
        EngineId::Vllm,
        "VLLM_MODEL_REDIRECT_PATH",
        "may load other models than the named ones",
    ),
    (
        EngineId::Sglang,
        "SGLANG_EXTERNAL_MODEL_PACKAGE",
        "may build the models with other classes than its own",
    ),
];
/// With these it reads other files than the audited weights, or none of the model's.
const OTHER_LOAD_FORMATS: [&str; 6] = [
    "gguf",
    "remote",
    "remote_instance",
    "runai_streamer_sharded",
    "sharded_state",
    "tensorizer",
];

pub fn check(case: &mut Case) {
    swapping_flags(case);
    tokenizer(case);
    revisions(case);
    variables(case);
}

fn unaudited(case: &mut Case, what: String) {
    case.report(
        Code::EngineNotAudited,
        what,
        format!("remove that setting, or {UNTRIED}"),
    );
}

fn is_the_targets(case: &Case, name: &str) -> bool {
    Reference::parse(name).is_ok_and(|other| other.is_same_model(&case.models.pair.target))
}

fn swapping_flags(case: &mut Case) {
    if case.flags.has("--config") {
        let what = "takes more flags from `--config`, which was not read";
        case.report(
            Code::EngineNotAudited,
            what,
            "write that file's settings out as flags",
        );
    }
    for (flag, part) in SWAPPING_FLAGS {
        if case
            .flags
            .text(flag)
            .is_some_and(|value| !is_the_targets(case, value))
        {
            unaudited(
                case,
                format!("takes {part} from `{flag}`, which was not audited"),
            );
        }
    }
    for flag in ["--config-format", "--load-format"] {
        if case.flags.text(flag) == Some("mistral") {
            let what = format!(
                "reads Mistral's own copy of the model with `{flag} mistral`, and the audit \
                 read the one for transformers"
            );
            case.report(
                Code::EngineAmbiguous,
                what,
                "nothing to do if both are as they were published",
            );
        }
    }
    for flag in ["--load-format", "--speculative-draft-load-format"] {
        if let Some(format) = case
            .flags
            .text(flag)
            .filter(|f| OTHER_LOAD_FORMATS.contains(f))
        {
            unaudited(
                case,
                format!("loads other weights than the audited ones with `{flag} {format}`"),
            );
        }
    }
}

fn tokenizer(case: &mut Case) {
    let tokenizer = &case.effective.tokenizer;
    if tokenizer != "target" && !is_the_targets(case, tokenizer) {
        let tokenizer = secrets::redact(tokenizer);
        unaudited(
            case,
            format!("takes its tokenizer from {tokenizer}, whose ids were not compared"),
        );
    }
    if case.flags.has("--chat-template") {
        let what = "uses `--chat-template` in place of the target's";
        let help = "check that the draft was trained on prompts like those";
        case.report(Code::EngineAmbiguous, what, help);
    }
}

/// vLLM lets a model's tokenizer and code have revisions of their own.
fn revisions(case: &mut Case) {
    let (models, config) = (case.models, vllm::flags::config(case.flags));
    let of_the_draft = config.get("code_revision").and_then(|value| value.as_str());
    let of_the_target = |flag, part| {
        (
            flag,
            part,
            case.flags.text(flag),
            models.target_files,
            &case.effective.revision.target,
        )
    };
    for (setting, part, revision, files, audited) in [
        of_the_target("--tokenizer-revision", "tokenizer"),
        of_the_target("--code-revision", "code"),
        (
            "code_revision",
            "code",
            of_the_draft,
            models.draft_files,
            &case.effective.revision.draft,
        ),
    ] {
        if let (Some(revision), Origin::Hub { commit, .. }) = (revision, &files.origin)
            && revision != commit
            && Some(revision) != audited.as_deref()
        {
            let what = format!(
                "takes the {}'s {part} from `{revision}` with `{setting}`, and the audit \
                 read {commit}",
                files.side
            );
            case.report(
                Code::EngineNotAudited,
                what,
                format!("remove it, or set it to {commit}"),
            );
        }
    }
}

fn variables(case: &mut Case) {
    let (product, env) = (case.release.id(), &case.flags.env);
    let is_set = |variable: &str| env.get(variable).filter(|value| !value.is_empty());
    for (_, variable, what) in SWAPPING_VARIABLES.iter().filter(|(of, ..)| *of == product) {
        if is_set(variable).is_some() {
            unaudited(case, format!("{what}, since {variable} is set"));
        }
    }

    let mut origins = case.sides().into_iter().map(|(files, _)| &files.origin);
    if !origins.any(|origin| matches!(origin, Origin::Hub { .. })) {
        return;
    }
    let modelscope = format!("{}_USE_MODELSCOPE", product.to_string().to_uppercase());
    if case.flags.switch(&modelscope) == Some(true) {
        let what = format!(
            "downloads from ModelScope, since {modelscope} is set, and the audited files are those \
             of the Hugging Face hub"
        );
        let help = "download the models and name their folders, or unset that variable";
        case.report(Code::EngineNotAudited, what, help);
    }
    if is_set("HF_ENDPOINT")
        .is_some_and(|url| url.trim_end_matches('/') != "https://huggingface.co")
    {
        let what = "downloads from the hub that its own HF_ENDPOINT names";
        let help = "run draftlock with the same HF_ENDPOINT, and allow this code";
        case.report(Code::EngineAmbiguous, what, help);
    }
}

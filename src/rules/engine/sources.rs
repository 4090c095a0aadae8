//! The files that the engine will load are the ones that were audited.

use crate::engine::{Case, UNTRIED};
use crate::finding::Code;
use crate::pair::Reference;
use crate::source::Origin;
use crate::support::secrets;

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
    for (flag, part) in case.release.tables.swapping_flags {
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

fn variables(case: &mut Case) {
    let mut origins = case.sides().into_iter().map(|(files, _)| &files.origin);
    if !origins.any(|origin| matches!(origin, Origin::Hub { .. })) {
        return;
    }
    let modelscope = format!("{}_USE_MODELSCOPE", case.release.id().key().to_uppercase());
    if case.flags.switch(&modelscope) == Some(true) {
        let what = format!(
            "downloads from ModelScope, since {modelscope} is set, and the audited files are those \
             of the Hugging Face hub"
        );
        let help = "download the models and name their folders, or unset that variable";
        case.report(Code::EngineNotAudited, what, help);
    }
    let endpoint = case.flags.variable("HF_ENDPOINT");
    if endpoint.is_some_and(|url| url.trim_end_matches('/') != "https://huggingface.co") {
        let what = "downloads from the hub that its own HF_ENDPOINT names";
        let help = "run draftlock with the same HF_ENDPOINT, and allow this code";
        case.report(Code::EngineAmbiguous, what, help);
    }
}

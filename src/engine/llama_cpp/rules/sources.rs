//! The models that the server will run are the ones that were audited.

use crate::engine::ggufs::Ggufs;
use crate::engine::llama_cpp::flags::{DRAFT, DRAFT_REPOSITORY, REPOSITORY, TEMPLATE};
use crate::engine::{FlagCase, UNTRIED};
use crate::finding::Code;
use crate::pair::Reference;

/// Each with what it changes.
const UNAUDITED: [(&str, &str); 7] = [
    ("--override-kv", "metadata"),
    ("--lora", "weights"),
    ("--lora-scaled", "weights"),
    ("--control-vector", "hidden states"),
    ("--control-vector-scaled", "hidden states"),
    ("--docker-repo", "files"),
    ("-dr", "files"),
];
const ENDPOINTS: [&str; 2] = ["MODEL_ENDPOINT", "HF_ENDPOINT"];

pub fn check(case: &mut FlagCase, ggufs: Ggufs) {
    let flags = case.flags;
    for (flag, part) in UNAUDITED.into_iter().filter(|(flag, _)| flags.has(flag)) {
        let what =
            format!("runs the target with other {part} than were audited, because of `{flag}`");
        case.report(
            Code::EngineNotAudited,
            what,
            format!("remove that flag, or {UNTRIED}"),
        );
    }
    drafts_repository(case);
    if let Some(name) = TEMPLATE.name_in(flags) {
        let what = format!("uses `{name}` in place of the target's chat template");
        let help = "check that the draft was trained on prompts like those";
        case.report(Code::EngineAmbiguous, what, help);
    }
    let mut models = [ggufs.pair.served_target()]
        .into_iter()
        .chain(ggufs.pair.served_draft());
    let is_another = |url: &str| url.trim_end_matches('/') != "https://huggingface.co";
    let endpoint = ENDPOINTS
        .iter()
        .find(|name| flags.variable(name).is_some_and(is_another));
    if let Some(name) = endpoint.filter(|_| models.any(|own| matches!(own, Reference::Hub { .. })))
    {
        let what = format!("downloads from the hub that its own {name} names");
        let help = "run draftlock with that address as HF_ENDPOINT, and allow this code";
        case.report(Code::EngineAmbiguous, what, help);
    }
}

fn drafts_repository(case: &mut FlagCase) {
    let (flags, release) = (case.flags, case.release);
    let Some(name) = DRAFT_REPOSITORY.name_in(flags) else {
        return;
    };
    let help = "download the draft, and give its path with `--model-draft` alone";
    if REPOSITORY.value(flags).is_none() && release.can("does", "downloads-only-with-a-target") {
        let what = format!(
            "does not start: it downloads the draft of `{name}` only beside a target of `-hf`"
        );
        case.report(Code::EngineFlags, what, help);
    } else if DRAFT.value(flags).is_some() && !release.can("does", "chooses-the-drafts-file") {
        let what =
            format!("does not take `--model-draft` for a file of the repository in `{name}`");
        case.report(Code::EngineNotAudited, what, help);
    }
}

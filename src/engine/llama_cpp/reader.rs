//! How `llama-server` is recognised, and the pair that its flags and variables name.

use super::flags::{DRAFT, DRAFT_REPOSITORY, FILE, LENGTH, MODEL, REPOSITORY, Setting, URL};
use super::types::{self, DEFAULT_SWITCH};
use crate::deploy::{Image, ImageRuns, Program, Text, open};
use crate::engine::flags::Flags;
use crate::engine::reader::{Count, NGRAM, Reader, Stated, method_name};
use crate::engine::version::Version;
use crate::pair::{is_a_repository, parse_hub};

pub const SERVER: &str = "llama-server";

/// Switches that choose a method by themselves.
const SWITCHES: [(&str, &str); 3] = [
    (DEFAULT_SWITCH, NGRAM),
    ("--fim-qwen-7b-spec", "STANDALONE"),
    ("--fim-qwen-14b-spec", "STANDALONE"),
];

pub static READER: Reader = Reader {
    program: Program {
        commands: &[SERVER, "llama-server.exe"],
        package: "llama.cpp",
        is_in_image,
        entrypoint: Some(SERVER),
        started_by,
        operator_flags: None,
        variables: &["LLAMA_ARG_", "MODEL_ENDPOINT"],
        marks: &[
            "spec-type",
            "models-preset",
            "LLAMA_ARG_MODELS_PRESET",
            "--spec-default",
            "spec-draft-model",
            "spec-draft-hf",
            "model-draft",
            "hf-repo-draft",
            " -md ",
            "\t-md ",
            "\"-md\"",
            "- -md\n",
            "-hfd",
            "-hfrd",
            "LlamaPromptLookupDecoding",
            "LLAMA_ARG_SPEC_TYPE",
            "LLAMA_ARG_SPEC_DRAFT_MODEL",
            "LLAMA_ARG_SPEC_DRAFT_HF_REPO",
            "LLAMA_ARG_MODEL_DRAFT",
            "LLAMA_ARG_HFD_REPO",
        ],
    },
    is_official,
    image_names: &["llama.cpp"],
    version_in: build_in,
    config: None,
    stated,
};

fn is_official(image: &Image) -> bool {
    let mut owners = ["ggml-org", "ggerganov"].into_iter();
    owners.any(|owner| image.owner.ends_with(owner))
}

/// A `full` image runs the program that its first word chooses. A `server` image runs the server
/// even if the words begin with its name again.
fn started_by(image: &Image, words: &[Text]) -> Option<ImageRuns> {
    let (first, rest) = words.split_first().filter(|_| is_official(image))?;
    match (image.tag.starts_with("full"), first.as_str()) {
        (true, "--server" | "-s") => Some(ImageRuns::Server(rest.to_vec())),
        (true, _) if !open::is_open(first) => Some(ImageRuns::Other),
        _ => first
            .ends_with(SERVER)
            .then(|| ImageRuns::Server(words.to_vec())),
    }
}

/// The `light` images have only `llama-cli`.
fn is_in_image(image: &Image) -> bool {
    let name = image.name.replace(['.', '-', '_'], "");
    (name.starts_with("llamacpp") || name == "llamaserver") && !image.tag.starts_with("light")
}

/// As in `server-cuda-b6789` or `server-v1.0.0`. A commit may follow, and look like a build.
fn build_in(tag: &str) -> Option<Version> {
    let mut parts = tag.split('-').filter(|part| part.starts_with(['b', 'v']));
    parts.find_map(Version::parse)
}

pub fn stated(flags: &Flags) -> Stated {
    let (target, revision) = target(flags).unzip();
    let draft = model(flags, DRAFT_REPOSITORY, DRAFT, DRAFT);
    let asked = chosen_type(flags);
    // Beside a draft, n-grams are no part of the pair.
    let method = asked.filter(|name| draft.is_none() || !types::is_draftless(name));
    let mut switches = SWITCHES.into_iter();
    let switch = switches.find_map(|(flag, name)| Some((flags.typed(flag)?, name)));
    let name = match &method {
        Some(typed) if typed == "draft-simple" || typed == "draft" => method_name("standalone"),
        Some(typed) => method_name(typed.trim_start_matches("draft-")),
        None => switch.and_then(|(_, name)| method_name(name).filter(|_| draft.is_none())),
    };
    let switch = switch.map(|(flag, _)| flag);
    Stated {
        switch: method.as_ref().or(draft.as_ref()).or(switch).cloned(),
        target,
        revision: revision.flatten(),
        is_draftless: draft.is_none() && name.as_deref() == Some(NGRAM),
        draft,
        method,
        method_name: name,
        tree: Count::chain(LENGTH.value(flags)),
        ..Stated::default()
    }
}

/// With the revision in its address, if it has one.
fn target(flags: &Flags) -> Option<(Text, Option<Text>)> {
    let Some(url) = URL
        .value(flags)
        .filter(|_| REPOSITORY.value(flags).is_none())
    else {
        return Some((model(flags, REPOSITORY, FILE, MODEL)?, None));
    };
    let revision = parse_hub(url).ok().and_then(|(_, revision)| revision);
    Some((url.clone(), revision.map(Text::from)))
}

/// A download wins over a path.
fn model(flags: &Flags, repository: Setting, file: Setting, path: Setting) -> Option<Text> {
    let Some(repository) = repository.value(flags) else {
        let path = path.value(flags)?;
        // It takes this for a path, however much it looks like a repository.
        let start = Text::from(if is_a_repository(path) && !path.contains("://") {
            "./"
        } else {
            ""
        });
        return Some(Text::joined([&start, path], ""));
    };
    let whole = repository.part(repository.split(':').next()?);
    let with_file = file
        .value(flags)
        .map(|own| Text::joined([&whole, own], ":"));
    with_file.or(Some(repository.clone()))
}

/// Several may run together, and the one with a model is the pair's.
fn chosen_type(flags: &Flags) -> Option<Text> {
    // In a fork, a type's own settings may follow it, as in `mtp:n_max=3,p_min=0`.
    let bare = |name: Text| name.part(name.split(':').next().unwrap_or_default().trim());
    let names = types::asked(flags).into_iter().map(bare);
    let names = names.filter(|name| !name.is_empty() && !name.contains('='));
    names.min_by_key(|name| types::is_draftless(name))
}

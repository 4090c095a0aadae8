//! How `llama-server` is recognised, and the pair that its flags and variables name.

use crate::deploy::{Image, Program, Text};
use crate::engine::flags::Flags;
use crate::engine::reader::{Count, NGRAM, Reader, Stated, method_name};
use crate::engine::version::Version;

const SERVER: &str = "llama-server";

/// Each has its flags and then its variables, old and new.
type Setting = (&'static [&'static str], &'static [&'static str]);

/// A download wins over a path, which is then only where it is kept.
const TARGET: [Setting; 3] = [
    (&["-hf", "-hfr", "--hf-repo"], &["LLAMA_ARG_HF_REPO"]),
    (&["-mu", "--model-url"], &["LLAMA_ARG_MODEL_URL"]),
    (&["-m", "--model"], &["LLAMA_ARG_MODEL"]),
];
const DRAFT: [Setting; 2] = [
    (
        &["-hfd", "-hfrd", "--hf-repo-draft", "--spec-draft-hf"],
        &["LLAMA_ARG_SPEC_DRAFT_HF_REPO", "LLAMA_ARG_HFD_REPO"],
    ),
    (
        &["-md", "--model-draft", "--spec-draft-model"],
        &["LLAMA_ARG_SPEC_DRAFT_MODEL", "LLAMA_ARG_MODEL_DRAFT"],
    ),
];
const TYPE: &str = "--spec-type";
const TYPE_VARIABLE: &str = "LLAMA_ARG_SPEC_TYPE";
const LENGTH: Setting = (
    &["--spec-draft-n-max", "--draft-max", "--draft-n", "--draft"],
    &["LLAMA_ARG_SPEC_DRAFT_N_MAX", "LLAMA_ARG_DRAFT_MAX"],
);
/// Switches that choose a method by themselves.
const PRESETS: [(&str, &str); 3] = [
    ("--spec-default", NGRAM),
    ("--fim-qwen-7b-spec", "STANDALONE"),
    ("--fim-qwen-14b-spec", "STANDALONE"),
];

pub static READER: Reader = Reader {
    program: Program {
        commands: &[SERVER, "llama-server.exe"],
        package: "llama.cpp",
        is_in_image,
        entrypoint: Some(SERVER),
        operator_flags: None,
        variables: &["LLAMA_ARG_"],
        marks: &[
            "spec-type",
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
            TYPE_VARIABLE,
            "LLAMA_ARG_SPEC_DRAFT_MODEL",
            "LLAMA_ARG_SPEC_DRAFT_HF_REPO",
            "LLAMA_ARG_MODEL_DRAFT",
            "LLAMA_ARG_HFD_REPO",
        ],
    },
    is_official: |image| {
        let mut owners = ["ggml-org", "ggerganov"].into_iter();
        owners.any(|owner| image.owner.ends_with(owner))
    },
    image_names: &["llama.cpp"],
    version_in: build_in,
    config: None,
    stated,
};

/// The `light` images have only `llama-cli`.
fn is_in_image(image: &Image) -> bool {
    let name = image.name.replace(['.', '-', '_'], "");
    (name.starts_with("llamacpp") || name == "llamaserver") && !image.tag.starts_with("light")
}

/// As in `server-cuda-b6789`.
fn build_in(tag: &str) -> Option<Version> {
    Version::parse(tag.rsplit('-').next()?)
}

fn stated(flags: &Flags) -> Stated {
    let value = |(names, variables): Setting| {
        let mut set = variables.iter().filter_map(|name| flags.env.get(*name));
        let given = flags.word_of(names).or(set.next());
        given.filter(|text| !text.is_empty())
    };
    let draft = DRAFT.into_iter().find_map(value);
    let method = chosen_type(flags);
    let mut presets = PRESETS.into_iter();
    let preset = presets.find_map(|(flag, name)| Some((flags.typed(flag)?, name)));
    let name = match &method {
        Some(typed) if typed == "draft-simple" || typed == "draft" => method_name("standalone"),
        Some(typed) => method_name(typed.trim_start_matches("draft-")),
        None => preset.and_then(|(_, name)| method_name(name).filter(|_| draft.is_none())),
    };
    let switch = method.as_ref().or(draft).or(preset.map(|(flag, _)| flag));
    Stated {
        switch: switch.cloned(),
        target: TARGET.into_iter().find_map(value).cloned(),
        draft: draft.cloned(),
        is_draftless: draft.is_none() && name.as_deref() == Some(NGRAM),
        method,
        method_name: name,
        tree: Count::chain(value(LENGTH)),
        ..Stated::default()
    }
}

/// Several may run together, and the one with a model is the pair's.
fn chosen_type(flags: &Flags) -> Option<Text> {
    let given = flags.given.iter().filter(|flag| flag.name == TYPE);
    let lists = given.filter_map(|flag| flag.values.first());
    let variable = flags.env.get(TYPE_VARIABLE).filter(|_| !flags.has(TYPE));
    let types = lists.chain(variable).flat_map(|list| {
        // A type's own settings may follow it, as in `mtp:n_max=3,p_min=0`.
        let names = list.split(':').next().unwrap_or_default().split(',');
        names.map(|name| list.part(name.trim()))
    });
    let types = types.filter(|name| !name.is_empty() && name != "none");
    types.min_by_key(|name| name.starts_with("ngram"))
}

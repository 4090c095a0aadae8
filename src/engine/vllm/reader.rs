//! How a server of vLLM is recognised, and the pair that its flags name.

use super::flags::{self, CONFIG, TOKENS};
use crate::deploy::{Image, Program, Text};
use crate::engine::flags::Flags;
use crate::engine::reader::{ConfigFile, Count, Reader, Stated, method_name};
use crate::engine::version::Version;

pub const SERVE: &str = "vllm serve";
const WITHOUT_A_DRAFT: [&str; 5] = [
    "ngram",
    "[ngram]",
    "ngram_gpu",
    "suffix",
    "extract_hidden_states",
];
/// llm-d's images start vLLM, and their tags are its own releases.
const OF_LLM_D: [&str; 7] = ["", "-cuda", "-rocm", "-xpu", "-hpu", "-cpu", "-aws"];

pub static READER: Reader = Reader {
    program: Program {
        commands: &[
            SERVE,
            "vllm.entrypoints.cli.main serve",
            "vllm.entrypoints.openai.api_server",
            "vllm.entrypoints.api_server",
            "dynamo.vllm",
        ],
        package: "vllm",
        is_in_image,
        entrypoint: Some(SERVE),
        started_by: |_, _| None,
        operator_flags: Some("VLLM_ADDITIONAL_ARGS"),
        variables: &["VLLM_"],
        marks: &[
            "speculative-config",
            "speculative_config",
            "speculative-model",
            "speculative_model",
            "--spec-method",
            "--spec-model",
            "-sc '{",
            "-sc \"{",
            "\"-sc\"",
            "-sc.method",
            "-sc.model",
        ],
    },
    is_official: |image| image.owner.ends_with("vllm") && image.name != "vllm",
    image_names: &[
        "vllm-openai",
        "vllm-vllm-openai",
        "vllm-openai-cpu",
        "vllm-openai-rocm",
    ],
    version_in: Version::parse_dotted,
    config: Some(ConfigFile {
        flags: &["--config"],
        is_strict: true,
        // Its switches that begin so have no opposite.
        switched_off: |key| (!key.starts_with("disable")).then(|| format!("--no-{key}")),
    }),
    stated,
};

fn is_in_image(image: &Image) -> bool {
    let of_llm_d = image.name.trim_end_matches("-dev").strip_prefix("llm-d");
    image.name == "vllm"
        || image.name.contains("vllm-openai")
        || of_llm_d.is_some_and(|kind| OF_LLM_D.contains(&kind))
}

pub fn stated(flags: &Flags) -> Stated {
    let keys = flags::keys(flags);
    let key = |name: &str| {
        let (_, value) = keys
            .iter()
            .rfind(|(own, _)| own.replace('-', "_") == name)?;
        value.text()
    };
    let method = key("method");
    let model = key("model");
    let is_draftless = |name: &&Text| WITHOUT_A_DRAFT.contains(&name.as_str());
    let draftless = method.filter(is_draftless).or(model.filter(is_draftless));
    let method = method.or(draftless);
    let tree = Count::chain(key(TOKENS));
    let malformed = tree.iter().flatten().any(Count::is_malformed);
    let refusal = flags::refusal(flags)
        .or(malformed.then(|| format!("`{TOKENS}` takes a whole number")))
        .map(|cause| (CONFIG, cause));
    let target = flags.positional.first().or(flags.word("--model"));

    let config = flags.word(CONFIG).filter(|text| !flags::is_nothing(text));
    let is_a_switch =
        |name: &str| name.starts_with(CONFIG) || flags::key_flags().any(|(flag, _)| flag == name);
    let is_set = keys.iter().any(|(_, value)| !value.is_null()) || config.is_some();
    let switch = flags.given.iter().find(|flag| is_a_switch(&flag.name));
    // Only its config shows that a model is a speculator, but they are all published under this name.
    let speculator = target.filter(|name| name.to_lowercase().contains("speculator"));
    let switch = switch.filter(|_| is_set).map(|flag| &flag.typed);
    Stated {
        switch: switch.or(speculator).cloned(),
        target: target.cloned(),
        revision: flags.word("--revision").cloned(),
        draft: model.filter(|name| !is_draftless(name)).cloned(),
        draft_revision: key("revision").cloned(),
        method: method.cloned(),
        method_name: method.and_then(|name| method_name(name.trim_matches(['[', ']']))),
        is_draftless: draftless.is_some(),
        tree,
        config: config.cloned(),
        refusal,
    }
}

//! How a server of TensorRT-LLM is recognised, and the pair that its options name.

use super::flags::{
    CONFIG, DRAFT_KEYS, LENGTH, METHOD, MODEL_FLAGS, MTP_LENGTH, REVISION, TOPK, TOTAL,
};
use crate::deploy::{Image, Program, Text};
use crate::engine::flags::Flags;
use crate::engine::reader::{ConfigFile, Count, MTP, Reader, Stated, method_name};
use crate::engine::version::Version;
use crate::pair::Method;

pub const SERVE: &str = "trtllm-serve";
pub const DYNAMO: &str = "dynamo.trtllm";
/// Dynamo's JSON of further options, which win over the file's.
const OVERRIDES: &str = "--override-engine-args";
const SWITCHES: [&str; 3] = [
    "--trust-remote-code",
    "--enable-chunked-prefill",
    "--enable-attention-dp",
];

pub static READER: Reader = Reader {
    program: Program {
        commands: &[
            "trtllm-serve serve",
            SERVE,
            "tensorrt_llm.commands.serve serve",
            "tensorrt_llm.commands.serve",
            DYNAMO,
        ],
        package: "tensorrt_llm",
        is_in_image,
        entrypoint: None,
        started_by: |_, _| None,
        operator_flags: None,
        variables: &["TRTLLM_", "TLLM_"],
        marks: &[
            "speculative_config",
            "decoding_type",
            "speculative_decoding_mode",
        ],
    },
    is_official: is_in_image,
    image_names: &[],
    version_in: Version::parse_dotted,
    config: Some(ConfigFile {
        flags: &["--config", "--extra-llm-api-options", "--extra-engine-args"],
        is_strict: false,
        switched_off: |key| Some(format!("--{key}=false")),
    }),
    stated,
};

fn is_in_image(image: &Image) -> bool {
    image.owner.ends_with("tensorrt-llm") && image.name == "release"
}

pub fn stated(flags: &Flags) -> Stated {
    let overrides = flags.keys(OVERRIDES);
    let overriding = overrides
        .iter()
        .find(|(key, _)| key == "speculative_config");
    let (switch, keys) = match overriding {
        Some((key, node)) => (Some(key), node.entries().to_vec()),
        None => (flags.typed(CONFIG), flags.keys(CONFIG)),
    };
    let key = |name: &str| keys.iter().find(|(own, _)| own == name)?.1.text();
    let config = flags
        .word(CONFIG)
        .filter(|text| !["None", "false"].contains(&text.as_str()));
    let method = key(METHOD);
    let name = method.and_then(|typed| name_of(typed));
    let layers = key(MTP_LENGTH).filter(|_| name.as_deref() == Some(MTP));
    let depth = layers.or(key(LENGTH));
    let topk = key(TOPK);
    let draft = DRAFT_KEYS.into_iter().find_map(key);
    Stated {
        switch: switch
            .filter(|_| config.is_some() || !keys.is_empty())
            .cloned(),
        target: target(flags).cloned(),
        revision: flags.word(REVISION).cloned(),
        is_draftless: draft.is_none()
            && name
                .as_deref()
                .is_some_and(|name| name.parse::<Method>().is_err()),
        draft: draft.cloned(),
        method: method.cloned(),
        method_name: name,
        tree: if topk.is_some() || keys.iter().any(|(own, _)| own == "eagle_choices") {
            let total = key(TOTAL).map(Count::of);
            let total = total.map(Count::with_the_root);
            [depth.map(Count::of), topk.map(Count::of), total]
        } else {
            Count::chain(depth)
        },
        config: config.cloned(),
        ..Stated::default()
    }
}

fn name_of(typed: &str) -> Option<String> {
    method_name(match &*typed.to_lowercase().replace('_', "") {
        "eagle" => "eagle3",
        "drafttarget" => "standalone",
        _ => typed,
    })
}

/// The model may stand anywhere, and each option but a switch takes one value.
pub fn target(flags: &Flags) -> Option<&Text> {
    let mut after_flags = flags.given.iter().filter_map(|flag| {
        let own = usize::from(!SWITCHES.contains(&&*flag.name));
        flag.values.get(own)
    });
    let named = flags.word_of(&MODEL_FLAGS);
    let first = flags.positional.first().or(named).or(after_flags.next());
    // These subcommands start a router, and no model.
    first.filter(|word| !word.starts_with("disaggregated"))
}

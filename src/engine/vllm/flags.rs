//! vLLM's flags.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use crate::deploy::data::Node;
use crate::deploy::{Text, open};
use crate::engine::flag_syntax::FlagSyntax;
pub use crate::engine::flags::truth;
use crate::engine::flags::{Flags, object_of};
use crate::engine::generated;
use crate::finding::Fix;
use crate::pair::Method;

pub const CONFIG: &str = "--speculative-config";
pub const PARALLEL: &str = "parallel_drafting";
pub const TOKENS: &str = "num_speculative_tokens";
pub const REJECTION: &str = "rejection_sample_method";
pub const SAMPLING: &str = "draft_sample_method";
pub const TENSOR: &str = "--tensor-parallel-size";
pub const MAMBA_MODE: &str = "--mamba-cache-mode";
pub const PIPELINE: &str = "--pipeline-parallel-size";
pub const DECODE_CONTEXT: &str = "--decode-context-parallel-size";
pub const PREFILL_CONTEXT: &str = "--prefill-context-parallel-size";
pub const RUNNER: &str = "VLLM_USE_V2_MODEL_RUNNER";
pub const OVERRIDES: &str = "--hf-overrides";
pub const LONGER_CONTEXT: &str = "VLLM_ALLOW_LONG_MAX_MODEL_LEN";
/// Each sets one key of the speculative config.
pub const SHORT_FLAGS: [(&str, &str); 3] = [
    ("--spec-method", "method"),
    ("--spec-model", "model"),
    ("--spec-tokens", TOKENS),
];
/// What came before the speculative config, in releases that we have no rules for.
pub const OLD_FLAGS: [(&str, &str); 2] = [
    ("--speculative-model", "model"),
    ("--num-speculative-tokens", TOKENS),
];

pub static SYNTAX: FlagSyntax = FlagSyntax {
    spellings: SPELLINGS,
    known: LazyLock::new(|| generated::flags(include_str!("flags.tsv"))),
    is_exact: false,
    opposites: &[
        ("--no-", "--"),
        ("--enable-", "--disable-"),
        ("--disable-", "--enable-"),
    ],
    joined: &[("-O", "--optimization-level")],
    successors: &[],
    draft_prefix: None,
};

const SPELLINGS: &[&[&str]] = &[
    &["--model"],
    &[CONFIG, "-sc"],
    &[TENSOR, "-tp"],
    &[PIPELINE, "-pp"],
    &[DECODE_CONTEXT, "-dcp"],
    &[PREFILL_CONTEXT, "-pcp"],
    &["--quantization", "-q"],
    &["--tokenizer"],
    &["--revision"],
    &["--load-format"],
    &["--max-model-len"],
    &["--host"],
    &["--port"],
    &["--dtype"],
];

pub fn spelling(method: Method) -> &'static str {
    match method {
        Method::Eagle => "eagle",
        Method::Eagle3 => "eagle3",
        Method::Standalone => "draft_model",
        Method::Nextn => "mtp",
        Method::Dflash => "dflash",
        Method::Dspark => "dspark",
    }
}

/// The flags that each give one key of the speculative config, with that key.
pub fn key_flags() -> impl Iterator<Item = (&'static str, &'static str)> {
    SHORT_FLAGS.into_iter().chain(OLD_FLAGS)
}

/// The keys of the speculative config as they are written, from whichever flags give them.
pub fn keys(flags: &Flags) -> Vec<(Text, Node)> {
    let of_a_flag =
        |(flag, key): (&str, &str)| Some((Text::from(key), Node::Plain(flags.word(flag)?.clone())));
    let mut keys = flags.keys(CONFIG);
    keys.extend(key_flags().filter_map(of_a_flag));
    keys
}

/// Whether a value of the speculative config leaves speculation off.
pub fn is_nothing(json: &str) -> bool {
    ["", "None", "null", "{}"].contains(&json.trim())
}

/// Why vLLM refuses the speculative config before it looks at its keys.
pub fn refusal(flags: &Flags) -> Option<String> {
    let is_read = |json: &&str| {
        flags.dotted_keys(CONFIG).is_empty() && !open::is_open(json) && !is_nothing(json)
    };
    let json = flags.text(CONFIG).filter(is_read);
    if let Some(Err(cause)) = json.map(serde_json::from_str::<Map<String, Value>>) {
        return Some(format!("{CONFIG} is not a JSON object: {cause}"));
    }
    let (flag, key) = SHORT_FLAGS.into_iter().find(|(flag, key)| {
        flags.has(flag) && flags.keys(CONFIG).iter().any(|(own, _)| own == key)
    })?;
    Some(format!(
        "{flag} and {CONFIG} both give `{key}`, which vLLM refuses"
    ))
}

pub fn typed_config(flags: &Flags) -> Map<String, Value> {
    object_of(&keys(flags))
}

/// With underscores for hyphens, and without the keys that are null.
pub fn config(flags: &Flags) -> Map<String, Value> {
    let typed = typed_config(flags).into_iter();
    let set = typed.filter(|(_, value)| !value.is_null());
    set.map(|(key, value)| (key.replace('-', "_"), value))
        .collect()
}

/// Whether a key of the speculative config is true.
pub fn is_on(flags: &Flags, key: &str) -> bool {
    config(flags).get(key).and_then(truth) == Some(true)
}

/// The last of a flag and its `--no-` form.
pub fn switch(flags: &Flags, flag: &str) -> Option<bool> {
    let opposite = flag.replacen("--", "--no-", 1);
    let mut names = flags
        .given
        .iter()
        .filter_map(|own| own.name.split('.').next());
    names
        .rfind(|name| [flag, &*opposite].contains(name))
        .map(|name| name == flag)
}

/// Whether a flag is given, a size is over 1, or a key of the speculative config is true.
pub fn is_set(flags: &Flags, setting: &str) -> bool {
    if !setting.starts_with('-') {
        is_on(flags, setting)
    } else if setting.ends_with("-size") {
        size(flags, setting) > 1
    } else {
        let is_short_for_it = setting == "--enable-expert-parallel" && flags.has("-ep");
        switch(flags, setting).unwrap_or(is_short_for_it)
    }
}

/// One of the parallel sizes.
pub fn size(flags: &Flags, flag: &str) -> usize {
    flags.number(flag).unwrap_or(1).max(1)
}

/// The keys of a flag that takes JSON or dotted keys.
pub fn object(flags: &Flags, flag: &str) -> Map<String, Value> {
    object_of(&flags.keys(flag))
}

/// A number of tokens, where k is 1,000 and K is 1,024. `-1` and `auto` give none.
pub fn length(flags: &Flags, flag: &str) -> Option<usize> {
    let units = [("k", 1e3), ("m", 1e6), ("K", 1024.0), ("M", 1_048_576.0)];
    flags.length(flag, &units)
}

pub fn max_model_len(flags: &Flags) -> Option<usize> {
    length(flags, "--max-model-len")
}

pub fn overrides_the_config(flags: &Flags) -> bool {
    flags.has_any_key_of(OVERRIDES)
}

/// Removes a key of the speculative config.
pub fn without_key(key: &str) -> Fix {
    Fix::remove_flag(format!("{CONFIG}.{key}"))
}

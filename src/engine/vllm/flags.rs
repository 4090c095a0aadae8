//! vLLM's flags.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use crate::engine::Flags;
use crate::engine::flag_syntax::{FlagSyntax, known_flags};
use crate::finding::Fix;
use crate::pair::Method;

pub const CONFIG: &str = "--speculative-config";
pub const TOKENS: &str = "num_speculative_tokens";
pub const REJECTION: &str = "rejection_sample_method";
pub const OVERRIDES: &str = "--hf-overrides";
pub const LONGER_CONTEXT: &str = "VLLM_ALLOW_LONG_MAX_MODEL_LEN";
/// Each sets one key of the speculative config.
pub const SHORT_FLAGS: [(&str, &str); 3] = [
    ("--spec-method", "method"),
    ("--spec-model", "model"),
    ("--spec-tokens", TOKENS),
];

pub static SYNTAX: FlagSyntax = FlagSyntax {
    spellings: SPELLINGS,
    known: LazyLock::new(|| known_flags(include_str!("flags.tsv"))),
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
    &["--tensor-parallel-size", "-tp"],
    &["--quantization", "-q"],
    &["--tokenizer"],
    &["--revision"],
    &["--load-format"],
    &["--max-model-len"],
];

pub fn spelling(method: Method) -> &'static str {
    match method {
        Method::Eagle => "eagle",
        Method::Eagle3 => "eagle3",
        Method::Standalone => "draft_model",
        Method::Nextn => "mtp",
        Method::Dflash => "dflash",
    }
}

/// The keys of the speculative config as they were typed, from whichever flags give them.
pub fn typed_config(flags: &Flags) -> Result<Map<String, Value>, String> {
    let scalar = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let dotted = flags.given.iter().filter_map(|(name, values)| {
        let key = name.strip_prefix(CONFIG)?.strip_prefix('.')?;
        Some((key.to_owned(), scalar(values.first()?)))
    });
    // Dotted keys take the place of the JSON, and are not merged with it.
    let mut config: Map<String, Value> = dotted.collect();
    if let (true, Some(text)) = (config.is_empty(), flags.text(CONFIG)) {
        config = serde_json::from_str(text)
            .map_err(|e| format!("{CONFIG} is not a JSON object: {e}"))?;
    }
    for (flag, key) in SHORT_FLAGS {
        if let Some(text) = flags.text(flag)
            && config.insert(key.to_owned(), scalar(text)).is_some()
        {
            return Err(format!(
                "{flag} and {CONFIG} both give `{key}`, which vLLM refuses"
            ));
        }
    }
    Ok(config)
}

/// With underscores for hyphens, and without the keys that are null.
pub fn config(flags: &Flags) -> Map<String, Value> {
    let typed = typed_config(flags).unwrap_or_default().into_iter();
    let set = typed.filter(|(_, value)| !value.is_null());
    set.map(|(key, value)| (key.replace('-', "_"), value))
        .collect()
}

/// Whether a key of the speculative config is true.
pub fn is_on(flags: &Flags, key: &str) -> bool {
    config(flags).get(key).is_some_and(|on| on == true)
}

/// `--max-model-len`, where k is 1,000 and K is 1,024. `-1` and `auto` give none.
pub fn max_model_len(flags: &Flags) -> Option<usize> {
    flags.length(
        "--max-model-len",
        &[("k", 1e3), ("m", 1e6), ("K", 1024.0), ("M", 1_048_576.0)],
    )
}

pub fn overrides_the_config(flags: &Flags) -> bool {
    flags.has_any_key_of(OVERRIDES)
}

/// Removes a key of the speculative config.
pub fn without_key(key: &str) -> Fix {
    Fix::remove_flag(format!("{CONFIG}.{key}"))
}

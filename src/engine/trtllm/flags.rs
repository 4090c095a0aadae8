//! TensorRT-LLM's settings. The options of its command and the keys of its YAML file are both read
//! as flags, with hyphens for underscores.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use crate::engine::flag_syntax::FlagSyntax;
use crate::engine::flags::{Flags, object_of, truth};
use crate::engine::generated;
use crate::pair::Method;

pub const CONFIG: &str = "--speculative-config";
pub const REVISION: &str = "--revision";
pub const TENSOR: &str = "--tensor-parallel-size";
/// Dynamo names the target with these, where `trtllm-serve` takes a word with no flag.
pub const MODEL_FLAGS: [&str; 2] = ["--model-path", "--model"];

// Keys of the speculative config.
pub const METHOD: &str = "decoding_type";
pub const DRAFT_KEYS: [&str; 3] = [
    "speculative_model",
    "speculative_model_dir",
    "pytorch_weights_path",
];
pub const LENGTH: &str = "max_draft_len";
pub const MTP_LENGTH: &str = "num_nextn_predict_layers";
pub const DYNAMIC: &str = "use_dynamic_tree";
pub const TOPK: &str = "dynamic_tree_max_topK";
pub const TOTAL: &str = "max_total_draft_tokens";
pub const TAPS: &str = "eagle3_layers_to_capture";

pub static SYNTAX: FlagSyntax = FlagSyntax {
    spellings: &[
        &[TENSOR, "--tp-size"],
        &["--pipeline-parallel-size", "--pp-size"],
        &["--context-parallel-size", "--cp-size"],
        &["--moe-expert-parallel-size", "--ep-size"],
        &[
            "--free-gpu-memory-fraction",
            "--kv-cache-free-gpu-memory-fraction",
        ],
        &[REVISION, "--hf-revision"],
        &["--config", "--extra-llm-api-options", "--extra-engine-args"],
        &["--backend"],
        &["--host"],
        &["--port"],
        &["--log-level"],
        &["--tokenizer"],
        &["--max-batch-size"],
        &["--max-num-tokens"],
        &["--max-seq-len"],
    ],
    known: LazyLock::new(|| generated::flags(include_str!("flags.tsv"))),
    is_exact: false,
    opposites: &[],
    joined: &[],
    successors: &[],
    draft_prefix: None,
};

pub fn spelling(method: Method) -> &'static str {
    match method {
        Method::Eagle => "Eagle",
        Method::Eagle3 => "Eagle3",
        Method::Standalone => "DraftTarget",
        Method::Nextn => "MTP",
        Method::Dflash => "DFlash",
        Method::Dspark => "DSpark",
    }
}

/// The speculative config, with the keys that are null.
pub fn config(flags: &Flags) -> Map<String, Value> {
    object_of(&flags.keys(CONFIG))
}

/// A key of the speculative config that is not null.
pub fn key(flags: &Flags, name: &str) -> Option<Value> {
    config(flags).remove(name).filter(|value| !value.is_null())
}

/// As pydantic reads a number, which may be in quotes.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

pub fn whole(value: &Value) -> Option<i64> {
    let number = number(value).filter(|number| number.fract() == 0.0)?;
    Some(number as i64)
}

pub fn is_on(flags: &Flags, name: &str) -> bool {
    key(flags, name).and_then(|value| truth(&value)) == Some(true)
}

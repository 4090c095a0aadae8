//! SGLang's flags.

use std::sync::LazyLock;

use crate::engine::Flags;
use crate::engine::flag_syntax::FlagSyntax;
use crate::engine::generated;

pub const MODEL: &str = "--model-path";
pub const ALGORITHM: &str = "--speculative-algorithm";
pub const ALGORITHMS: [&str; 6] = ["EAGLE", "EAGLE3", "NEXTN", "STANDALONE", "DFLASH", "DSPARK"];
/// What NEXTN and EAGLE become for a Gemma 4 assistant.
pub const FROZEN_KV: &str = "FROZEN_KV_MTP";
pub const DRAFT: &str = "--speculative-draft-model-path";
pub const DRAFT_REVISION: &str = "--speculative-draft-model-revision";
pub const DRAFT_QUANTIZATION: &str = "--speculative-draft-model-quantization";
pub const STEPS: &str = "--speculative-num-steps";
pub const TOPK: &str = "--speculative-eagle-topk";
pub const DRAFT_TOKENS: &str = "--speculative-num-draft-tokens";
pub const BLOCK_SIZE: &str = "--speculative-dflash-block-size";
/// It leaves the root out.
pub const DSPARK_BLOCK_SIZE: &str = "--speculative-dspark-block-size";
pub const THRESHOLDS: [&str; 2] = [
    "--speculative-accept-threshold-single",
    "--speculative-accept-threshold-acc",
];
pub const OVERRIDES: &str = "--json-model-override-args";
pub const ATTENTION_DP: &str = "--attn-dp-size";
pub const ADAPTIVE: &str = "--speculative-adaptive";
pub const TOKEN_MAP: &str = "--speculative-token-map";
pub const ATTENTION_MODE: &str = "--speculative-attention-mode";
pub const DRAFT_LOAD_FORMAT: &str = "--speculative-draft-load-format";
/// The draft's own comes first.
pub const LOAD_FORMATS: [&str; 2] = [DRAFT_LOAD_FORMAT, "--load-format"];
pub const WINDOWS: [&str; 2] = [
    "--speculative-draft-window-size",
    "--speculative-dflash-draft-window-size",
];
pub const HIERARCHICAL: &str = "--enable-hierarchical-cache";
pub const MULTI_LAYER: &str = "--enable-multi-layer-eagle";
pub const BACKENDS: [&str; 3] = [
    "--attention-backend",
    "--prefill-attention-backend",
    "--decode-attention-backend",
];
pub const PIPELINE_SPEC: &str = "SGLANG_ENABLE_PP_SPEC";
pub const FP8_SKIP_LIST: &str = "SGLANG_FP8_IGNORED_LAYERS";
pub const SPEC_V2: &str = "SGLANG_ENABLE_SPEC_V2";
pub const LONGER_CONTEXT: &str = "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN";

pub static SYNTAX: FlagSyntax = FlagSyntax {
    spellings: SPELLINGS,
    known: LazyLock::new(|| generated::flags(include_str!("flags.tsv"))),
    is_exact: false,
    opposites: &[("--no-", "--")],
    joined: &[],
    successors: &[
        (
            "--enable-dp-attention",
            "--attn-dp-size N, without --dp-size",
        ),
        (
            "--disable-cuda-graph",
            "--disable-decode-cuda-graph --disable-prefill-cuda-graph",
        ),
        (
            "--enable-flashinfer-allreduce-fusion",
            "--flashinfer-allreduce-fusion-backend auto",
        ),
        (
            "--disable-fast-image-processor",
            "--image-processor-backend pil",
        ),
    ],
    draft_prefix: Some("--speculative-"),
};

const SPELLINGS: &[&[&str]] = &[
    &[MODEL, "--model"],
    &[DRAFT, "--speculative-draft-model"],
    &["--tp-size", "--tp", "--tensor-parallel-size"],
    &["--dp-size", "--dp", "--data-parallel-size"],
    &["--pp-size", "--pp", "--pipeline-parallel-size"],
    &[ATTENTION_DP, "--attention-data-parallel-size"],
    &[ALGORITHM],
    &[DRAFT_REVISION],
    &[DRAFT_QUANTIZATION],
    &[STEPS],
    &[TOPK],
    &[DRAFT_TOKENS],
    &[BLOCK_SIZE],
    &[THRESHOLDS[0]],
    &[THRESHOLDS[1]],
    &[OVERRIDES],
    &[TOKEN_MAP],
    &["--revision"],
    &["--load-format"],
    &[DRAFT_LOAD_FORMAT],
    &["--context-length"],
    &["--quantization"],
    &["--tokenizer-path"],
    &["--attention-backend"],
    &["--page-size"],
    &["--disable-overlap-schedule"],
];

pub fn context_length(flags: &Flags) -> Option<usize> {
    flags.length(
        "--context-length",
        &[("k", 1e3), ("M", 1e6), ("Ki", 1024.0), ("Mi", 1_048_576.0)],
    )
}

/// How many data-parallel groups attention is split into, if it is.
pub fn attention_groups(flags: &Flags) -> Option<usize> {
    let of_the_old_flag = || flags.number("--dp-size").unwrap_or(1).max(1);
    flags
        .number(ATTENTION_DP)
        .filter(|groups| *groups > 1)
        .or(flags.has("--enable-dp-attention").then(of_the_old_flag))
}

/// Every attention backend that is named for the target.
pub fn backends(flags: &Flags) -> Vec<&str> {
    Vec::from_iter(BACKENDS.iter().filter_map(|flag| flags.text(flag)))
}

pub fn prefill_backend(flags: &Flags) -> Option<&str> {
    flags.text(BACKENDS[1]).or(flags.text(BACKENDS[0]))
}

pub fn decode_backend(flags: &Flags) -> Option<&str> {
    flags.text(BACKENDS[2]).or(flags.text(BACKENDS[0]))
}

pub fn draft_load_format(flags: &Flags) -> Option<&str> {
    LOAD_FORMATS.into_iter().find_map(|flag| flags.text(flag))
}

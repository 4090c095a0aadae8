//! SGLang's flags, and the pair that they name.

use std::sync::LazyLock;

use crate::engine::Flags;
use crate::engine::flag_syntax::{FlagSyntax, known_flags};
use crate::engine::launch::Named;
use crate::pair::TreeTable;

pub const MODEL: &str = "--model-path";
pub const ALGORITHM: &str = "--speculative-algorithm";
pub const ALGORITHMS: [&str; 5] = ["EAGLE", "EAGLE3", "NEXTN", "STANDALONE", "DFLASH"];
pub const DRAFT: &str = "--speculative-draft-model-path";
pub const DRAFT_REVISION: &str = "--speculative-draft-model-revision";
pub const DRAFT_QUANTIZATION: &str = "--speculative-draft-model-quantization";
pub const STEPS: &str = "--speculative-num-steps";
pub const TOPK: &str = "--speculative-eagle-topk";
pub const DRAFT_TOKENS: &str = "--speculative-num-draft-tokens";
pub const BLOCK_SIZE: &str = "--speculative-dflash-block-size";
pub const THRESHOLDS: [&str; 2] = [
    "--speculative-accept-threshold-single",
    "--speculative-accept-threshold-acc",
];
pub const OVERRIDES: &str = "--json-model-override-args";
pub const ATTENTION_DP: &str = "--attn-dp-size";
pub const ADAPTIVE: &str = "--speculative-adaptive";
pub const PIPELINE_SPEC: &str = "SGLANG_ENABLE_PP_SPEC";
pub const FP8_SKIP_LIST: &str = "SGLANG_FP8_IGNORED_LAYERS";
pub const SPEC_V2: &str = "SGLANG_ENABLE_SPEC_V2";
pub const LONGER_CONTEXT: &str = "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN";

pub static SYNTAX: FlagSyntax = FlagSyntax {
    spellings: SPELLINGS,
    known: LazyLock::new(|| known_flags(include_str!("flags.tsv"))),
    opposites: &[("--no-", "--")],
    joined: &[],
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
    &["--speculative-token-map"],
    &["--revision"],
    &["--load-format"],
    &["--speculative-draft-load-format"],
    &["--context-length"],
    &["--quantization"],
    &["--tokenizer-path"],
    &["--attention-backend"],
    &["--page-size"],
    &["--disable-overlap-schedule"],
];

/// What a pair file has keys of its own for.
const IN_THE_PAIR_FILE: [&str; 8] = [
    MODEL,
    "--revision",
    ALGORITHM,
    DRAFT,
    DRAFT_REVISION,
    STEPS,
    TOPK,
    DRAFT_TOKENS,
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
    (flags.number(ATTENTION_DP).filter(|groups| *groups > 1))
        .or(flags.has("--enable-dp-attention").then(of_the_old_flag))
}

pub fn named(flags: &Flags) -> Result<Named, String> {
    let text = |flag| flags.text(flag).map(str::to_owned);
    let count = |flag: &str| {
        let parsed = flags.text(flag).map(|text| text.parse().map_err(|_| text));
        (parsed.transpose()).map_err(|text| format!("{flag} takes a whole number, not `{text}`"))
    };
    if let Some(flag) = THRESHOLDS
        .iter()
        .find(|flag| flags.has(flag) && flags.number::<f64>(flag).is_none())
    {
        return Err(format!("{flag} takes a number"));
    }
    if flags.has("--context-length") && context_length(flags).is_none() {
        return Err("--context-length takes a number of tokens".to_owned());
    }
    let algorithm = flags.text(ALGORITHM);
    if algorithm.is_some_and(|name| name.eq_ignore_ascii_case("NGRAM")) {
        return Err("NGRAM uses no draft model, so there is no pair to audit".to_owned());
    }
    Ok(Named {
        speculates: algorithm.is_some(),
        target: text(MODEL).or(flags.positional.first().cloned()),
        revision: text("--revision"),
        draft: text(DRAFT),
        draft_revision: text(DRAFT_REVISION),
        method: algorithm.and_then(|name| name.parse().ok()),
        tree: TreeTable {
            steps: count(STEPS)?,
            topk: count(TOPK)?,
            draft_tokens: count(DRAFT_TOKENS)?.or(count(BLOCK_SIZE)?),
        },
        // An algorithm that a pair file cannot name stays as it was typed.
        rest: flags.words(|flag| {
            IN_THE_PAIR_FILE.contains(&flag)
                && (flag != ALGORITHM || algorithm.is_some_and(|name| ALGORITHMS.contains(&name)))
        }),
    })
}

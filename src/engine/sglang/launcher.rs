//! SGLang's launch lines: the pair that one amounts to, and how one is written.

use super::flags::{
    ALGORITHM, ALGORITHMS, BLOCK_SIZE, DRAFT, DRAFT_REVISION, DRAFT_TOKENS, DSPARK_BLOCK_SIZE,
    MODEL, STEPS, TOPK,
};
use super::reader::stated;
use crate::engine::flags::Flags;
use crate::engine::launcher::{Harmless, Launch, Launcher, Named, PairFlags, Speculation, Words};

pub static LAUNCHER: Launcher = Launcher {
    examples: &["python -m sglang.launch_server", "sglang serve"],
    model_flags: &[MODEL, "--model", DRAFT],
    speculation_flag: Some(ALGORITHM),
    keywords: &[],
    input_variables: &[],
    harmless: HARMLESS,
    pair_flags: PAIR_FLAGS,
    named,
    command,
};

const PAIR_FLAGS: PairFlags = PairFlags {
    target: &[MODEL, ""],
    revision: &["--revision"],
    method: &[ALGORITHM],
    draft: &[DRAFT],
    draft_revision: &[DRAFT_REVISION],
    steps: &[STEPS],
    topk: &[TOPK],
    draft_tokens: &[DRAFT_TOKENS, BLOCK_SIZE],
    drafted_tokens: &[DSPARK_BLOCK_SIZE],
    method_name: |method| method.to_string(),
};

const HARMLESS: Harmless = Harmless {
    flags: "--host --port --ssl-keyfile --ssl-certfile --ssl-ca-certs --dist-init-addr \
        --nccl-init-addr --nccl-port --node-rank --disaggregation-bootstrap-port \
        --encoder-bootstrap-port --engine-info-bootstrap-port --grpc-port --grpc-http-sidecar-port \
        --smg-http-sidecar-port --log-level --log-level-http --log-requests-level \
        --log-requests-format --decode-log-interval --otlp-traces-endpoint",
    switches: "--enable-metrics --log-requests --enable-ssl-refresh",
    variables: "SGLANG_PORT SGLANG_HOST_IP",
    unread_flags: "--served-model-name --download-dir --nnodes --mem-fraction-static \
        --max-running-requests",
    aliases: &[
        "--expert-parallel-size --ep-size --ep",
        "--attention-context-parallel-size --attn-cp-size",
        "--moe-data-parallel-size --moe-dp-size",
        "--decode-context-parallel-size --dcp-size",
        "--cuda-graph-prefill-max-context --context-bucket",
        "--hisparse-config --hierarchical-sparse-attention-extra-config",
    ],
};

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

fn named(flags: &Flags) -> Result<Named, String> {
    // An algorithm that a pair file cannot name stays as it was typed.
    let is_nameable = flags
        .text(ALGORITHM)
        .is_some_and(|name| ALGORITHMS.contains(&name));
    let rest =
        flags.words(|flag| IN_THE_PAIR_FILE.contains(&flag) && (flag != ALGORITHM || is_nameable));
    Named::of(stated(flags), rest)
}

fn command(launch: &Launch, flags: &Flags) -> Result<Vec<String>, String> {
    let mut words = Words::of(&["python", "-m", "sglang.launch_server"]);
    words.flag(MODEL, &launch.target.name);
    words.revision("--revision", &launch.target);
    if let Some(Speculation {
        method,
        draft,
        tree,
    }) = &launch.speculation
    {
        words.flag(ALGORITHM, method);
        // Left to itself, SGLang finds the MTP layer of only some targets.
        let draft = draft.as_ref().unwrap_or(&launch.target);
        words.flag(DRAFT, &draft.name);
        words.revision(DRAFT_REVISION, draft);
        if !method.drafts_a_block() {
            words.flag(STEPS, tree.steps);
            words.flag(TOPK, tree.topk);
        }
        words.flag(DRAFT_TOKENS, tree.draft_tokens);
    }
    let is_dropped = |flag: &str| {
        flag == ALGORITHM || (launch.speculation.is_none() && flag.starts_with("--speculative-"))
    };
    Ok(words.and(flags.words(is_dropped)))
}

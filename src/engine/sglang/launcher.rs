//! SGLang's launch lines: how one is recognised, the pair that it names, and how one is written.

use super::flags::{
    ALGORITHM, ALGORITHMS, BLOCK_SIZE, DRAFT, DRAFT_REVISION, DRAFT_TOKENS, MODEL, STEPS,
    THRESHOLDS, TOPK, context_length,
};
use crate::deploy::{Image, Program};
use crate::engine::flags::Flags;
use crate::engine::launcher::{Harmless, Launch, Launcher, Named, Speculation, Words};
use crate::pair::{Method, TreeTable};

const PUBLISHER: &str = "lmsysorg";

pub static LAUNCHER: Launcher = Launcher {
    program: Program {
        commands: &["sglang serve", "sglang.launch_server"],
        package: "sglang",
        is_in_image,
        entrypoint: None,
        variables: &["SGLANG_", "SGL_"],
    },
    examples: &["python -m sglang.launch_server", "sglang serve"],
    is_official: |image| image.owner.ends_with(PUBLISHER),
    model_flags: &[MODEL, "--model", DRAFT],
    speculation_flag: Some(ALGORITHM),
    keywords: &[],
    input_variables: &[],
    harmless: HARMLESS,
    switched_off: |_| None,
    named,
    command,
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

/// A mirror may join the publisher's name to the image's.
fn is_in_image(image: &Image) -> bool {
    let name = image.name.trim_start_matches(PUBLISHER);
    name.trim_start_matches(['-', '_']) == "sglang"
}

fn named(flags: &Flags) -> Result<Named, String> {
    let text = |flag| flags.text(flag).map(str::to_owned);
    let count = |flag: &str| {
        let parsed = flags.text(flag).map(|text| text.parse().map_err(|_| text));
        parsed
            .transpose()
            .map_err(|text| format!("{flag} takes a whole number, not `{text}`"))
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
        has_a_method: flags.has(ALGORITHM),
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
        if *method != Method::Dflash {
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

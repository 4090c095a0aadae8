//! vLLM's launch lines: the pair that one amounts to, and how one is written.

use serde_json::{Map, Value};

use super::flags::{self, CONFIG, SHORT_FLAGS, TOKENS, spelling};
use super::reader::{SERVE, stated};
use crate::engine::flags::Flags;
use crate::engine::launcher::{Harmless, Launch, Launcher, Named, PairFlags, Speculation, Words};
use crate::pair::Method;

pub static LAUNCHER: Launcher = Launcher {
    examples: &[SERVE],
    model_flags: &["--model"],
    // The model may be a speculator, which names its own target.
    speculation_flag: None,
    // `--generation-config` takes it for "none".
    keywords: &["vllm"],
    input_variables: &["VLLM_LORA_RESOLVER_CACHE_DIR"],
    harmless: HARMLESS,
    pair_flags: PAIR_FLAGS,
    named,
    command,
};

const PAIR_FLAGS: PairFlags = PairFlags {
    target: &["", "--model"],
    revision: &["--revision"],
    method: &["--speculative-config.method", "--spec-method"],
    draft: &["--speculative-config.model", "--spec-model"],
    draft_revision: &["--speculative-config.revision"],
    steps: &[
        "--speculative-config.num_speculative_tokens",
        "--spec-tokens",
    ],
    // A chain follows from its steps.
    topk: &[],
    draft_tokens: &[],
    drafted_tokens: &[],
    method_name: |method| spelling(method).to_owned(),
};

const HARMLESS: Harmless = Harmless {
    flags: "--host --port --uds --root-path --ssl-keyfile --ssl-certfile --ssl-ca-certs \
        --ssl-cert-reqs --ssl-ciphers --master-addr --master-port --node-rank \
        --data-parallel-address --data-parallel-rpc-port --data-parallel-supervisor-port \
        --data-parallel-start-rank --grpc-port --log-level --uvicorn-log-level --log-config-file --max-log-len \
        --otlp-traces-endpoint",
    switches: "--enable-log-requests --no-enable-log-requests --disable-log-stats \
        --disable-uvicorn-access-log --enable-log-outputs --log-error-stack --enable-ssl-refresh \
        --headless",
    variables: "VLLM_PORT VLLM_HOST_IP VLLM_DP_MASTER_IP VLLM_DP_MASTER_PORT \
        VLLM_NIXL_SIDE_CHANNEL_HOST VLLM_NIXL_SIDE_CHANNEL_PORT VLLM_LOGGING_LEVEL \
        VLLM_CONFIGURE_LOGGING VLLM_NO_USAGE_STATS",
    unread_flags: "--served-model-name --download-dir --nnodes --gpu-memory-utilization \
        --max-num-seqs",
    aliases: &[
        "--data-parallel-size -dp",
        "--pipeline-parallel-size -pp",
        "--decode-context-parallel-size -dcp",
        "--compilation-config -cc",
    ],
};

fn named(flags: &Flags) -> Result<Named, String> {
    let mut named = Named::of(stated(flags), Vec::new())?;
    let mut config = flags::config(flags);
    if config.contains_key("subfolder") {
        return Err(
            "a draft in a `subfolder` is not read; download it, and name that folder".into(),
        );
    }
    let typed = config.shift_remove("method");
    config.retain(|key, _| !["model", "revision", TOKENS].contains(&key.as_str()));
    let name = typed.as_ref().and_then(Value::as_str);
    if name.is_some_and(|name| name.ends_with("_mtp")) {
        named.method = Some(Method::Nextn);
    } else if named.method.map(spelling) != name {
        // A method that a pair file cannot name stays as it was typed.
        config.extend(typed.map(|typed| ("method".to_owned(), typed)));
    }
    // It opens the target's repository again for the MTP layer, perhaps at another revision.
    let is_elsewhere = named.draft_revision.is_some() && named.draft_revision != named.revision;
    if named.method == Some(Method::Nextn) && is_elsewhere {
        named.draft = named.draft.or(named.target.clone());
    }
    named.rest = rest(flags, config);
    Ok(named)
}

/// `config` has the keys of the speculative config that say nothing of the pair.
fn rest(flags: &Flags, config: Map<String, Value>) -> Vec<String> {
    let mut rest = flags.words(|flag| {
        ["--model", "--revision"].contains(&flag)
            || flag.starts_with(CONFIG)
            || SHORT_FLAGS.iter().any(|(short, _)| *short == flag)
    });
    if !config.is_empty() {
        rest.extend([CONFIG.to_owned(), Value::Object(config).to_string()]);
    }
    rest
}

fn command(launch: &Launch, flags: &Flags) -> Result<Vec<String>, String> {
    let mut words = Words::of(&["vllm", "serve", &launch.target.name]);
    words.revision("--revision", &launch.target);
    if let Some(Speculation {
        method,
        draft,
        tree,
    }) = &launch.speculation
    {
        if tree.topk > 1 {
            return Err(format!(
                "vLLM drafts one chain, and this pair has the tree {tree}"
            ));
        }
        let commit = &draft.as_ref().unwrap_or(&launch.target).commit;
        let keys = [
            ("method", Some(spelling(*method).into())),
            ("model", draft.as_ref().map(|own| Value::from(&*own.name))),
            ("revision", commit.as_deref().map(Value::from)),
            (TOKENS, Some(tree.draft_tokens.saturating_sub(1).into())),
        ];
        let stated = |(key, value): (&str, Option<Value>)| Some((key.to_owned(), value?));
        let mut config = Map::from_iter(keys.into_iter().filter_map(stated));
        let further = flags::config(flags).into_iter();
        config.extend(further.filter(|(key, _)| key != "method"));
        words.flag(CONFIG, Value::Object(config));
    }
    Ok(words.and(flags.words(|flag| flag == CONFIG)))
}

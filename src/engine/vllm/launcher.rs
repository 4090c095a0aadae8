//! vLLM's launch lines: how one is recognised, the pair that it names, and how one is written.

use serde_json::{Map, Value};

use super::flags::spelling;
use super::flags::{self, CONFIG, SHORT_FLAGS, TOKENS};
use crate::deploy::Program;
use crate::engine::flags::Flags;
use crate::engine::launcher::{Harmless, Launch, Launcher, Named, Speculation, Words};
use crate::pair::{Method, TreeTable};

const SERVE: &str = "vllm serve";
const WITHOUT_A_DRAFT: [&str; 4] = ["ngram", "ngram_gpu", "suffix", "extract_hidden_states"];

pub static LAUNCHER: Launcher = Launcher {
    program: Program {
        commands: &[
            SERVE,
            "vllm.entrypoints.cli.main serve",
            "vllm.entrypoints.openai.api_server",
        ],
        package: "vllm",
        is_in_image: |image| image.name == "vllm" || image.name.contains("vllm-openai"),
        entrypoint: Some(SERVE),
        variables: &["VLLM_"],
    },
    examples: &[SERVE],
    is_official: |image| image.owner.ends_with("vllm") && image.name != "vllm",
    model_flags: &["--model"],
    // The model may be a speculator, which names its own target.
    speculation_flag: None,
    // `--generation-config` takes it for "none".
    keywords: &["vllm"],
    input_variables: &["VLLM_LORA_RESOLVER_CACHE_DIR"],
    harmless: HARMLESS,
    // Its switches that begin so have no opposite.
    switched_off: |key| (!key.starts_with("disable")).then(|| format!("--no-{key}")),
    named,
    command,
};

const HARMLESS: Harmless = Harmless {
    flags: "--host --port --uds --root-path --ssl-keyfile --ssl-certfile --ssl-ca-certs \
        --ssl-cert-reqs --ssl-ciphers --master-addr --master-port --node-rank \
        --data-parallel-address --data-parallel-rpc-port --data-parallel-supervisor-port \
        --grpc-port --log-level --uvicorn-log-level --log-config-file --max-log-len \
        --otlp-traces-endpoint",
    switches: "--enable-log-requests --no-enable-log-requests --disable-log-stats \
        --disable-uvicorn-access-log --enable-log-outputs --log-error-stack --enable-ssl-refresh",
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
    flags::typed_config(flags)?;
    let mut config = flags::config(flags);
    let speculates = !config.is_empty();
    let text = |value: Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let mut take = |key| config.shift_remove(key).map(text);
    let typed_method = take("method");
    let draft = take("model");
    let mut names = typed_method.iter().chain(&draft);
    if let Some(name) = names.find(|name| WITHOUT_A_DRAFT.contains(&name.as_str())) {
        return Err(format!(
            "`{name}` uses no draft model, so there is no pair to audit"
        ));
    }
    let tokens = take(TOKENS).map(|text| text.parse::<usize>()).transpose();
    let tokens = tokens.map_err(|_| format!("`{TOKENS}` takes a whole number"))?;
    let draft_revision = take("revision");
    if config.contains_key("subfolder") {
        return Err(
            "a draft in a `subfolder` is not read; download it, and name that folder".into(),
        );
    }

    let method = typed_method.as_deref().and_then(method_of);
    // A method that a pair file cannot name stays as it was typed.
    let is_nameable = |name: &str| name.ends_with("_mtp") || method.map(spelling) == Some(name);
    if let Some(name) = typed_method.as_deref().filter(|name| !is_nameable(name)) {
        config.insert("method".to_owned(), name.into());
    }
    let target = flags.positional.first().map(String::as_str);
    let target = target.or(flags.text("--model")).map(str::to_owned);
    let revision = flags.text("--revision").map(str::to_owned);
    // It opens the target's repository again for the MTP layer, perhaps at another revision.
    let is_elsewhere =
        method == Some(Method::Nextn) && draft_revision.is_some() && draft_revision != revision;
    Ok(Named {
        speculates,
        has_a_method: typed_method.is_some(),
        draft: draft.or(target.clone().filter(|_| is_elsewhere)),
        target,
        revision,
        draft_revision,
        method,
        tree: TreeTable {
            steps: tokens,
            topk: tokens.map(|_| 1),
            draft_tokens: tokens.map(|tokens| tokens.saturating_add(1)),
        },
        rest: rest(flags, config),
    })
}

fn method_of(name: &str) -> Option<Method> {
    if name.ends_with("_mtp") {
        Some(Method::Nextn)
    } else {
        name.parse().ok()
    }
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

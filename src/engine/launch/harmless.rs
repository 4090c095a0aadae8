//! The flags and variables that are known not to change what a server serves.

use serde_json::Value;

use crate::engine::flags::is_flag;
use crate::engine::{EngineId, Flags};
use crate::pair::EngineTable;

/// Where it listens and what it logs. Each takes one value.
const FLAGS: &str = "--host --port --uds --root-path --ssl-keyfile --ssl-certfile --ssl-ca-certs \
    --dist-init-addr --nccl-port --master-addr --master-port --node-rank --data-parallel-address \
    --data-parallel-rpc-port --log-level --log-level-http --uvicorn-log-level --log-requests-level \
    --max-log-len --decode-log-interval --otlp-traces-endpoint --nccl-init-addr \
    --disaggregation-bootstrap-port --encoder-bootstrap-port --engine-info-bootstrap-port \
    --data-parallel-supervisor-port --grpc-port --grpc-http-sidecar-port --smg-http-sidecar-port \
    --ssl-cert-reqs --ssl-ciphers --log-config-file --log-requests-format";
const SWITCHES: &str = "--enable-metrics --log-requests --enable-log-requests \
    --no-enable-log-requests --disable-log-stats --disable-uvicorn-access-log \
    --enable-log-outputs --log-error-stack --enable-ssl-refresh";
const VARIABLES: &str = "VLLM_PORT VLLM_HOST_IP SGLANG_PORT SGLANG_HOST_IP MASTER_ADDR MASTER_PORT \
    VLLM_DP_MASTER_IP VLLM_DP_MASTER_PORT VLLM_NIXL_SIDE_CHANNEL_HOST VLLM_NIXL_SIDE_CHANNEL_PORT \
    VLLM_LOGGING_LEVEL VLLM_CONFIGURE_LOGGING NCCL_DEBUG TRANSFORMERS_VERBOSITY PYTHONUNBUFFERED \
    NO_COLOR VLLM_NO_USAGE_STATS DO_NOT_TRACK HF_HUB_DISABLE_TELEMETRY HF_HUB_DISABLE_PROGRESS_BARS";

/// Other names of one setting, among the flags that no rule reads.
const ALIASES: &[&str] = &[
    "--expert-parallel-size --ep-size --ep",
    "--data-parallel-size --dp-size --dp -dp",
    "--pipeline-parallel-size --pp-size --pp -pp",
    "--attention-context-parallel-size --attn-cp-size",
    "--moe-data-parallel-size --moe-dp-size",
    "--decode-context-parallel-size --dcp-size -dcp",
    "--attention-data-parallel-size --attn-dp-size",
    "--cuda-graph-prefill-max-context --context-bucket",
    "--hisparse-config --hierarchical-sparse-attention-extra-config",
    "--compilation-config -cc",
];

/// Whether `list`, of flags with spaces between them, has the one that `word` begins with.
pub fn lists(list: &str, word: &str) -> bool {
    let flag = word.split(['=', ' ']).next().unwrap_or(word);
    list.split(' ')
        .any(|listed| listed == flag.replace('_', "-"))
}

pub fn takes_a_harmless_value(flag: &str) -> bool {
    lists(FLAGS, flag)
}

pub fn is_a_harmless_variable(name: &str) -> bool {
    VARIABLES.split(' ').any(|listed| listed == name)
}

/// Only what bears on what is served: no secret, address or log setting, and in one spelling.
pub fn as_served(engine: &EngineTable) -> EngineTable {
    let (mut served, _) = engine.without_secrets();
    served.env.retain(|name, _| !is_a_harmless_variable(name));
    served.args = without_harmless_flags(&served.args);
    if let Some(product) = EngineId::named(&served.name) {
        served.args = in_one_spelling(product, &served.args);
    }
    served
}

/// With the flags sorted, each apart from its value, and JSON without white space.
fn in_one_spelling(product: EngineId, arguments: &[String]) -> Vec<String> {
    let compact = |value: &str| match serde_json::from_str(value) {
        Ok(json @ (Value::Object(_) | Value::Array(_))) => json.to_string(),
        _ => value.to_owned(),
    };
    let groups = arguments.chunk_by(|_, next| !is_flag(next));
    let mut groups: Vec<_> = groups
        .map(|group| (setting_of(product, group), group))
        .collect();
    // Flags of one setting keep their order, since the last wins. A short flag that is not known
    // may be of any setting, as may the rest of a string that has several.
    let is_plain = |(setting, group): &(String, &[String])| {
        !is_flag(&group[0]) || (setting.starts_with("--") && !group[0].contains(" -"))
    };
    if groups.iter().all(is_plain) {
        groups.sort_by(|a, b| a.0.cmp(&b.0));
    }
    let words = groups.iter().flat_map(|(_, group)| *group);
    let apart = words.flat_map(|word| word.splitn(1 + usize::from(is_flag(word)), ['=', ' ']));
    apart.map(compact).collect()
}

/// The same for a flag, its other names, its opposite and its dotted keys. Empty for the model.
fn setting_of(product: EngineId, group: &[String]) -> String {
    let flags = Flags::parse(product.engine().flags(), &group[..1], &Default::default());
    let name = flags.given.first().map_or("", |(name, _)| name);
    let name = name
        .split('.')
        .next()
        .unwrap_or(name)
        .replace("--no-", "--");
    let aliases = ALIASES.iter().find(|names| lists(names, &name));
    aliases.map_or(name, |names| (*names).to_owned())
}

pub fn without_harmless_flags(arguments: &[String]) -> Vec<String> {
    let kept = |group: &[String]| {
        let (flag, is_joined) = (&group[0], group[0].contains(['=', ' ']));
        let dropped = match takes_a_harmless_value(flag) {
            // More flags in the same string are not harmless for being there.
            true if flag.contains(" -") => 0,
            true => 2 - usize::from(is_joined),
            false => usize::from(lists(SWITCHES, flag) && !is_joined),
        };
        group[dropped.min(group.len())..].to_vec()
    };
    let groups = arguments.chunk_by(|_, next| !is_flag(next));
    groups.flat_map(kept).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::engine::EngineId;
    use crate::support::secrets;

    fn known_flags() -> BTreeSet<&'static str> {
        let tables = [EngineId::Sglang, EngineId::Vllm].map(|id| id.engine().flags().known());
        tables.into_iter().flatten().map(|row| row.0).collect()
    }

    #[test]
    fn every_harmless_flag_is_one_that_an_engine_has() {
        let known = known_flags();
        let listed = FLAGS.split(' ').chain(SWITCHES.split(' '));
        let unknown = listed.filter(|flag| !known.contains(&*flag.replace("--no-", "--")));
        assert_eq!(unknown.collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn of_all_the_engines_flags_only_those_for_credentials_are_secrets() {
        let is_secret = |flag: &&str| {
            let arguments = [(*flag).to_owned(), "2048".to_owned()];
            secrets::redact_arguments(&arguments) != arguments
        };
        let secret: Vec<&str> = known_flags().into_iter().filter(is_secret).collect();
        assert_eq!(
            secret,
            [
                "--admin-api-key",
                "--api-key",
                "--hf-token",
                "--ssl-keyfile-password"
            ]
        );
    }
}

//! TensorRT-LLM's launch lines: the pair that one amounts to, and how one is written.

use serde_json::{Map, Value};

use super::flags::{
    self, CONFIG, DRAFT_KEYS, DYNAMIC, LENGTH, METHOD, MODEL_FLAGS, MTP_LENGTH, REVISION, TOPK,
    TOTAL, spelling,
};
use super::reader::{SERVE, stated};
use crate::engine::flags::Flags;
use crate::engine::launcher::{Harmless, Launch, Launcher, Named, PairFlags, Speculation, Words};
use crate::pair::Method;

pub static LAUNCHER: Launcher = Launcher {
    examples: &[SERVE],
    model_flags: &MODEL_FLAGS,
    speculation_flag: Some("`speculative_config` in a --config file"),
    keywords: &["pytorch"],
    input_variables: &[],
    harmless: Harmless {
        flags: "--host --port --log-level --otlp-traces-endpoint",
        switches: "--print-iter-log",
        variables: "TLLM_LOG_LEVEL",
        unread_flags: "--free-gpu-memory-fraction --max-batch-size",
        aliases: &[],
    },
    pair_flags: PairFlags {
        target: &["", "--model-path", "--model"],
        revision: &[REVISION],
        method: &["--speculative-config.decoding_type"],
        draft: &[
            "--speculative-config.speculative_model",
            "--speculative-config.speculative_model_dir",
        ],
        draft_revision: &[],
        steps: &[
            "--speculative-config.max_draft_len",
            "--speculative-config.num_nextn_predict_layers",
        ],
        // A chain follows from its steps.
        topk: &[],
        draft_tokens: &[],
        drafted_tokens: &[],
        method_name: |method| spelling(method).to_owned(),
    },
    named,
    command,
};

fn named(flags: &Flags) -> Result<Named, String> {
    let stated = stated(flags);
    let method = stated.method_name.as_ref().and_then(|own| own.parse().ok());
    let mut named = Named::of(stated, Vec::new())?;
    named.method = method;
    let mut config = flags::config(flags);
    let tree = &mut named.tree;
    if let Some((steps, topk)) = tree.steps.zip(tree.topk) {
        let most = steps.saturating_mul(topk).saturating_add(1);
        tree.draft_tokens.get_or_insert(most);
    }

    // What a pair file cannot say stays as it was typed, so that the rules still see it.
    let typed = config.get(METHOD).and_then(Value::as_str);
    let is_spelled = typed == Some("Eagle") || method.map(spelling) == typed;
    let has_the_usual_length = method != Some(Method::Nextn)
        || config
            .get(LENGTH)
            .is_none_or(|own| Some(own) == config.get(MTP_LENGTH));
    let mut drafts = DRAFT_KEYS[..2].iter().copied();
    let mut said = Vec::from_iter(drafts.find(|key| config.contains_key(*key)));
    if has_the_usual_length && is_spelled && method.is_some() {
        said.extend([METHOD, LENGTH]);
        said.extend((method == Some(Method::Nextn)).then_some(MTP_LENGTH));
        if flags::is_on(flags, DYNAMIC) && tree.topk > Some(1) {
            said.extend([DYNAMIC, TOPK, TOTAL]);
        }
    }
    config.retain(|key, _| !said.contains(&key.as_str()));
    // A refused key for the draft stays, without the model, which further flags may not name.
    for key in DRAFT_KEYS {
        config.entry(key).and_modify(|model| *model = Value::Null);
    }

    named.rest = flags.words(|flag| [CONFIG, REVISION].contains(&flag) || is_a_model(flag));
    if !config.is_empty() {
        let json = Value::Object(config).to_string();
        named.rest.extend([CONFIG.to_owned(), json]);
    }
    Ok(named)
}

fn is_a_model(flag: &str) -> bool {
    MODEL_FLAGS.contains(&flag)
}

/// With every setting as a flag. `options_file` moves those that are no options into a file.
fn command(launch: &Launch, flags: &Flags) -> Result<Vec<String>, String> {
    let mut words = Words::of(&[SERVE, &launch.target.name]);
    words.revision(REVISION, &launch.target);
    if let Some(speculation) = &launch.speculation {
        let config = config_of(speculation, flags::config(flags));
        words.flag(CONFIG, Value::Object(config));
    }
    Ok(words.and(flags.words(|flag| flag == CONFIG)))
}

fn config_of(speculation: &Speculation, further: Map<String, Value>) -> Map<String, Value> {
    let Speculation {
        method,
        draft,
        tree,
    } = speculation;
    let length = match method {
        Method::Nextn if !further.contains_key(LENGTH) => MTP_LENGTH,
        _ => LENGTH,
    };
    let mut keys = vec![(METHOD, Value::from(spelling(*method)))];
    keys.extend(
        draft
            .iter()
            .map(|own| (DRAFT_KEYS[0], own.name.as_str().into())),
    );
    keys.push((length, tree.depth().into()));
    if tree.topk > 1 {
        let total = tree.draft_tokens.saturating_sub(1);
        keys.extend([
            (DYNAMIC, true.into()),
            (TOPK, tree.topk.into()),
            (TOTAL, total.into()),
        ]);
    }
    let keys = keys.into_iter().map(|(key, value)| (key.to_owned(), value));
    keys.chain(further).collect()
}

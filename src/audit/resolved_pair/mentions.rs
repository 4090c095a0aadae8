//! The values in an engine's flags and variables that may be files which it reads.
//!
//! Engines name such a setting after what it takes, as in `--chat-template`,
//! `--lora-paths` and `VLLM_TUNED_CONFIG_FOLDER`. So the words of a name decide, which also holds for
//! a key of a JSON argument and for a flag of a later release.

use serde_json::Value;

use crate::engine::launch::Launchable;
use crate::engine::{self, Engine, FlagSyntax, Flags};
use crate::pair::EngineTable;

/// The last word of a setting that takes a file or a folder.
const TAKES_A_PATH: &str = "path paths file files dir folder config template plugin map modules \
    location tokenizer pythonpath";
/// A word of a setting for a key or certificate. Those rotate, and not even a digest is kept.
const SECRET: &str = "key keys keyfile cert certs certfile ssl tls ca secret password credential \
    credentials kubeconfig netrc auth";
/// A word of a setting for a place that is the machine's, or for what is no place.
const NO_INPUT: &str = "root home ld tmp tmpdir uds socket ipc rpc url endpoint name \
    download allowed patterns";
/// A word of a setting for a place that the engine writes to or is installed in.
const OUTPUT: &str = "cuda rocm cache storage offload log logs dump coredump export save output out trace \
    profile profiler recorder collect estimate metrics multiproc snapshot work pid ple";
/// With one of these beside it, the setting is an input after all, as in `--cuda-graph-config`.
const INPUT: &str = "config template scale scales quant";
/// These count as an engine's own. Another variable may name a folder of any size for the script's
/// own use, as `MODEL_DIR` does.
const LIBRARY_VARIABLES: [&str; 2] = ["LMCACHE_", "PYTHONPATH"];
/// These name what the server loads, whatever the words of their names say.
const INPUT_VARIABLES: &str = "LD_PRELOAD LD_AUDIT TIKTOKEN_ENCODINGS_BASE";
const EXTENSIONS: &str =
    "json jsonl yaml yml toml jinja jinja2 j2 tmpl txt py pt pth bin safetensors so";
const SECRET_EXTENSIONS: &str = "pem key crt p12 pfx";

pub struct Mention {
    /// The flag or variable.
    pub setting: String,
    pub value: String,
    /// Whether the setting is known to take a path. If not, only a regular file counts.
    pub takes_a_path: bool,
}

impl Mention {
    /// Whether the value is a path, and no built-in name such as `chatml`, even if nothing is there.
    pub fn is_a_path(&self) -> bool {
        let is_a_file = has(EXTENSIONS, extension(&self.value)) && !self.value.contains("://");
        is_a_file || (self.takes_a_path && self.value.contains('/'))
    }

    /// Whether the value is a word of an engine's, even if a folder has that name.
    pub fn is_a_keyword(&self) -> bool {
        Launchable::all().any(|engine| engine.launcher.keywords.contains(&&*self.value))
    }
}

pub fn is_a_key(path: &str) -> bool {
    has(SECRET_EXTENSIONS, extension(path))
}

fn extension(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(_, last)| last)
}

pub fn of_engine(table: &EngineTable) -> Vec<Mention> {
    let syntax = engine::named(&table.name).map_or(FlagSyntax::unknown(), Engine::flags);
    let mut found = Vec::new();
    for flag in Flags::parse(syntax, &table.args, &table.env).given {
        let key = flag.name.rsplit('.').next().unwrap_or(&flag.name);
        for value in &flag.values {
            collect(&flag.name, key, &Value::from(value.as_str()), &mut found);
        }
    }
    for (name, value) in &table.env {
        let mut inputs = Launchable::all().flat_map(|engine| engine.launcher.input_variables);
        if has(INPUT_VARIABLES, name) || inputs.any(|input| input == name) {
            let is_a_list = name.starts_with("LD_");
            let paths = value.split(|c| is_a_list && (c == ':' || c == ' '));
            found.extend(paths.filter(|path| !path.is_empty()).map(|path| Mention {
                setting: name.clone(),
                value: path.to_owned(),
                takes_a_path: true,
            }));
            continue;
        }
        let parts = if name.ends_with("PATH") && !value.contains("://") {
            value.split(':').collect()
        } else {
            vec![value.as_str()]
        };
        let first = found.len();
        collect(name, name, &Value::from(parts), &mut found);
        let own = Launchable::all().flat_map(|engine| engine.reader.program.variables);
        let is_the_engines = own
            .chain(&LIBRARY_VARIABLES)
            .any(|start| name.starts_with(start));
        found[first..]
            .iter_mut()
            .for_each(|mention| mention.takes_a_path &= is_the_engines);
    }
    found
}

/// Those in the YAML file of flags that `--config` names.
pub fn of_config(yaml: &str) -> Vec<Mention> {
    let mut found = Vec::new();
    let settings: serde_json::Map<_, _> = serde_saphyr::from_str(yaml).unwrap_or_default();
    for (key, value) in &settings {
        let flag = format!("--{}", key.replace('_', "-"));
        if !Launchable::all().any(|engine| engine.launcher.model_flags.contains(&&*flag)) {
            collect(&format!("--{key}"), key, value, &mut found);
        }
    }
    found
}

fn collect(setting: &str, key: &str, value: &Value, found: &mut Vec<Mention>) {
    let lower = key.to_lowercase();
    let words: Vec<&str> = lower.split(['-', '_']).collect();
    let is_among = |list| words.iter().any(|word| has(list, word));
    // `--speculative-token-map` is about the vocabulary, and HF_TOKEN_PATH is not.
    let is_a_token = words.contains(&"token") && !words.contains(&"map");
    if is_among(SECRET)
        || is_a_token
        || is_among(NO_INPUT)
        || (is_among(OUTPUT) && !is_among(INPUT))
    {
        return;
    }
    match value {
        Value::Array(items) => items
            .iter()
            .for_each(|item| collect(setting, key, item, found)),
        Value::Object(keys) => keys
            .iter()
            .for_each(|(key, item)| collect(setting, key, item, found)),
        Value::String(text) if text.trim_start().starts_with(['{', '[']) => {
            if let Ok(inner) = serde_json::from_str(text) {
                collect(setting, key, &inner, found);
            }
        }
        Value::String(text) if !text.contains(['\n', '{', '<']) => {
            // An adapter is NAME=PATH, and some settings take @FILE.
            let named = text.split_once('=').filter(|(name, _)| !name.contains('/'));
            let path = named.map_or(&**text, |(_, path)| path);
            let mention = Mention {
                setting: setting.to_owned(),
                value: path.trim_start_matches('@').to_owned(),
                takes_a_path: words.last().is_some_and(|last| has(TAKES_A_PATH, last)),
            };
            if !mention.value.is_empty() && !is_a_key(&mention.value) {
                found.push(mention);
            }
        }
        _ => {}
    }
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

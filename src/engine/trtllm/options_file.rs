//! `trtllm-serve` takes some settings only as options, and most only from its YAML file.

use serde_json::{Map, Value};

use super::flags::{MODEL_FLAGS, SYNTAX};
use super::releases::TABLES;
use crate::deploy::{Text, is_flag};
use crate::engine::flags::Flags;
use crate::engine::launcher::{Misplaced, OptionsFile, Split};

pub static OPTIONS_FILE: OptionsFile = OptionsFile {
    name: "draftlock-trtllm.yaml",
    split,
    misplaced,
};

fn is_listed(capability: &str, name: &str) -> bool {
    TABLES.rows(capability).any(|(own, _)| own == name)
}

fn is_known(flag: &str) -> bool {
    let name = SYNTAX.usual_name(flag);
    SYNTAX.known().iter().any(|(own, _)| *own == name)
}

fn split(command: &[String]) -> Split {
    let flags = Flags::parse(&SYNTAX, command, &Default::default());
    let mut line = Vec::from_iter(flags.positional.iter().map(Text::to_string));
    let mut file = Map::new();
    for flag in flags.given {
        let key = flag.name.trim_start_matches('-').replace('-', "_");
        let option = format!("--{key}");
        let value = |word: &Text| match word.as_str() {
            "None" => Value::Null,
            word => serde_json::from_str(word).unwrap_or_else(|_| word.into()),
        };
        let value = match &flag.values[..] {
            [] => true.into(),
            [one] => value(one),
            several => several.iter().map(value).collect(),
        };
        let is_an_option = is_listed("option", &option) && !value.is_null() && value != false;
        // One that no table has may be an option of a later release, or a key.
        if is_an_option || !(is_listed("setting", &key) || value.is_object() || value == false) {
            line.push(option);
            line.extend(flag.values.iter().map(Text::to_string));
        } else {
            file.insert(key, value);
        }
    }
    if !file.is_empty() {
        line.extend(["--config", OPTIONS_FILE.name].map(str::to_owned));
    }
    (line, file)
}

fn misplaced(typed: &[Text], keys: &[&Text]) -> Misplaced {
    let name = |word: &Text| word.split('=').next().unwrap_or_default().to_owned();
    let options = || typed.iter().filter(|word| is_flag(word));
    // Dynamo has options of its own.
    let is_dynamo = options().any(|word| MODEL_FLAGS.contains(&&*name(word)));
    let is_refused = |word: &&Text| is_known(&name(word)) && !is_listed("option", &name(word));
    if let Some(word) = options().find(is_refused).filter(|_| !is_dynamo) {
        let cause = format!(
            "`trtllm-serve` is not known to have the option `{}`",
            name(word)
        );
        return Some((word.clone(), cause));
    }
    let is_refused = |key: &&&Text| is_known(&format!("--{key}")) && !is_listed("setting", key);
    let key = keys.iter().find(is_refused)?;
    let cause = format!("TensorRT-LLM is not known to take the key `{key}` in its YAML file");
    Some(((*key).clone(), cause))
}

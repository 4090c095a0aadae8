//! `trtllm-serve` takes some settings only as options, and most only from its YAML file.

use serde_json::{Map, Value};

use super::flags::{MODEL_FLAGS, REVISION, SYNTAX};
use super::reader::{SERVE, target};
use super::releases::TABLES;
use crate::deploy::{Text, is_flag, open};
use crate::engine::flags::Flags;
use crate::engine::launcher::{Misplaced, OptionsFile, Split};

pub static OPTIONS_FILE: OptionsFile = OptionsFile {
    name: "draftlock-trtllm.yaml",
    split,
    misplaced,
};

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
        let is_an_option = TABLES.lists("option", &option) && !value.is_null() && value != false;
        // One that no table has may be an option of a later release, or a key.
        if is_an_option || !(TABLES.lists("setting", &key) || value.is_object() || value == false) {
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

fn misplaced(unread_command: Option<&str>, typed: &[Text], keys: &[&Text]) -> Misplaced {
    let option = match unread_command {
        Some(command) => bare_model(command, typed),
        None => refused_option(typed),
    };
    option
        .or_else(|| refused_key(keys))
        .or_else(|| overriding_key(typed, keys))
}

fn options(typed: &[Text]) -> impl Iterator<Item = (&Text, &str)> {
    let words = typed.iter().filter(|word| is_flag(word));
    words.map(|word| (word, word.split('=').next().unwrap_or_default()))
}

/// Dynamo's other options are its own, and leave the pair unproven.
fn bare_model(command: &str, typed: &[Text]) -> Misplaced {
    let flags = Flags::of(&SYNTAX, typed, Default::default());
    let is_named = MODEL_FLAGS.iter().any(|flag| flags.has(flag));
    let model = target(&flags).filter(|model| !is_named && !open::is_open(model))?;
    let cause = format!(
        "`{command}` is not known to take a model without `{}`",
        MODEL_FLAGS[0]
    );
    Some((model.clone(), cause))
}

fn refused_option(typed: &[Text]) -> Misplaced {
    let is_refused = |name: &str| {
        let is_of_the_model = MODEL_FLAGS.contains(&&*SYNTAX.usual_name(name));
        (is_of_the_model || is_known(name)) && !TABLES.lists("option", name)
    };
    let (word, name) = options(typed).find(|(_, name)| is_refused(name))?;
    let cause = format!("`{SERVE}` is not known to have the option `{name}`");
    Some((word.clone(), cause))
}

fn refused_key(keys: &[&Text]) -> Misplaced {
    let is_refused = |key: &&&Text| {
        let flag = SYNTAX.usual_name(&format!("--{key}"));
        (MODEL_FLAGS.contains(&&*flag) || is_known(&flag)) && !TABLES.lists("setting", key)
    };
    let key = keys.iter().find(is_refused)?;
    let cause = format!("TensorRT-LLM is not known to take the key `{key}` in its YAML file");
    Some(((*key).clone(), cause))
}

/// The file wins over the line, from which the target is read. Two values of any other setting both
/// stay among the flags, where the rules and the gate see them.
fn overriding_key(typed: &[Text], keys: &[&Text]) -> Misplaced {
    let has_a_revision = options(typed).any(|(_, name)| SYNTAX.usual_name(name) == REVISION);
    let overrides = |key: &str| key == "model" || (key == "revision" && has_a_revision);
    let key = keys.iter().find(|key| overrides(key))?;
    let cause = format!(
        "the YAML file's `{key}` takes the place of the line's, so only one should be given"
    );
    Some(((*key).clone(), cause))
}

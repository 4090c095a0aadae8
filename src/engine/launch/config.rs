//! The YAML file of `--config`, as the flags that an engine makes of it.

use serde_json::{Map, Value};

use super::launchable::Launchable;
use crate::deploy::{Place, is_flag, open};
use crate::support::limits::{YAML_ALIASES, YAML_NESTING, YAML_NODES};

pub const FLAG: &str = "--config";

/// The arguments with the file's flags in place of its name. They come first, so that the line's
/// own win. Nothing if no file is named, or it cannot be opened.
pub fn written_out(
    engine: Launchable,
    arguments: &[String],
    place: &Place,
) -> Result<Option<Vec<String>>, String> {
    // The engines look for this very word, and take no `--config=FILE`.
    let at = arguments.iter().position(|word| word == FLAG);
    let file = at.and_then(|at| Some((at, arguments.get(at + 1)?)));
    let Some((at, file, text)) = file.and_then(|(at, file)| Some((at, file, place.read(file)?)))
    else {
        return Ok(None);
    };
    if !file.ends_with(".yaml") && !file.ends_with(".yml") {
        return Err(format!(
            "{} takes only a .yaml or .yml file for {FLAG}, and not {file}",
            engine.id()
        ));
    }
    let options = serde_saphyr::options! {
        with_snippet: false,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        budget: serde_saphyr::budget! {
            max_depth: YAML_NESTING.most,
            max_nodes: YAML_NODES.most,
            max_aliases: YAML_ALIASES.most,
        },
    };
    // What a script wrote from its open values is no YAML, and stays unread.
    let parsed = serde_saphyr::from_str_with_options::<Option<Map<String, Value>>>(&text, options);
    let settings = match parsed {
        _ if open::is_open(&text) => return Ok(None),
        Ok(settings) => settings.unwrap_or_default(),
        Err(cause) => return Err(format!("{file} is not a YAML table of flags: {cause}")),
    };
    let own = [&arguments[..at], &arguments[at + 2..]].concat();
    let (model, own) = own.split_at(own.iter().take_while(|word| !is_flag(word)).count());
    let flags = settings
        .iter()
        .flat_map(|(key, value)| flag(engine, key, value));
    Ok(Some([model, &flags.collect::<Vec<_>>(), own].concat()))
}

fn flag(engine: Launchable, key: &str, value: &Value) -> Vec<String> {
    let text = |value: &Value| match value {
        Value::String(text) => text.clone(),
        Value::Null => "None".to_owned(),
        other => other.to_string(),
    };
    let name = format!("--{key}");
    match value {
        Value::Bool(true) => vec![name],
        Value::Bool(false) => Vec::from_iter((engine.launcher.switched_off)(key)),
        Value::Array(items) if items.is_empty() => Vec::new(),
        Value::Array(items) => [name].into_iter().chain(items.iter().map(text)).collect(),
        other => vec![name, text(other)],
    }
}

//! A pair, written as the line that starts it.

use std::borrow::Cow;

use serde_json::Value;

use super::arguments::without_the_pair;
use super::launchable::Launchable;
use crate::engine::launcher::{Launch, Served};
use crate::pair::{EngineTable, is_gguf};
use crate::source::gguf_parts;

/// One line for a POSIX shell, with the further arguments and the variables of `table`. The error
/// says why the engine has no flags for this pair.
pub fn write(engine: Launchable, table: &EngineTable, launch: &Launch) -> Result<String, String> {
    let table = without_the_pair(table);
    let flags = engine.flags(&table.args);
    let mut steps = Vec::new();
    let mut launch = launch.clone();
    let names = &engine.launcher.pair_flags;
    if names.revision.is_empty() {
        steps.extend(download(&mut launch.target, "target").transpose()?);
    }
    let speculation = launch.speculation.as_mut();
    let draft = speculation.and_then(|own| own.draft.as_mut());
    if let Some(draft) = draft.filter(|_| names.draft_revision.is_empty()) {
        steps.extend(download(draft, "draft").transpose()?);
    }
    let drafts = launch.speculation.iter().flat_map(|own| &own.draft);
    let mut models = drafts.chain([&launch.target]);
    if engine.loads_only_gguf() && models.any(|own| !is_gguf(&own.name)) {
        return Err(format!(
            "{} loads only GGUF files, and the pair has other models",
            engine.id()
        ));
    }
    let mut command = (engine.launcher.command)(&launch, &flags)?;
    if let Some(file) = engine.id().engine().options_file() {
        let keys;
        (command, keys) = (file.split)(&command);
        if !keys.is_empty() {
            // JSON is YAML, and fits on one line.
            let json = Value::Object(keys).to_string();
            steps.push(format!("printf '%s\\n' {} > {}", quote(&json)?, file.name));
        }
    }
    let variables = table.env.iter().map(|(name, value)| variable(name, value));
    let words: Result<Vec<_>, _> = variables.chain([quoted(&command)]).collect();
    steps.push(words?.join(" "));
    Ok(steps.join(" && "))
}

/// For an engine that takes no revision for this side. `model` becomes the path of its commit.
fn download(model: &mut Served, side: &str) -> Option<Result<String, String>> {
    let commit = model.commit.take()?;
    let folder = format!("./{side}-{commit}");
    let name = std::mem::replace(&mut model.name, folder.clone());
    let mut words = vec!["hf".to_owned(), "download".to_owned()];
    match name.split_once(':') {
        Some((repository, file)) => {
            model.name = format!("{folder}/{file}");
            words.push(repository.to_owned());
            words.extend(gguf_parts(file));
        }
        None => words.push(name),
    }
    words.extend(["--revision", &commit, "--local-dir", &folder].map(str::to_owned));
    Some(quoted(&words))
}

fn quoted(words: &[impl AsRef<str>]) -> Result<String, String> {
    let words: Result<Vec<_>, _> = words.iter().map(|word| quote(word.as_ref())).collect();
    Ok(words?.join(" "))
}

fn variable(name: &str, value: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if name.chars().all(is_plain) && name.starts_with(|c: char| !c.is_ascii_digit()) {
        Ok(format!("{name}={}", quote(value)?))
    } else {
        Err(format!("a shell has no variable called `{name}`"))
    }
}

/// No quoting makes a control character safe to paste into a terminal.
fn quote(word: &str) -> Result<Cow<'_, str>, String> {
    let quoted = shlex::try_quote(word)
        .ok()
        .filter(|_| !word.contains(char::is_control));
    quoted.ok_or_else(|| format!("{word:?} holds a control character"))
}

//! A pair, written as the line that starts it.

use std::borrow::Cow;

use super::arguments::without_the_pair;
use super::launchable::Launchable;
use crate::engine::launcher::Launch;
use crate::pair::EngineTable;

/// One line for a POSIX shell, with the further arguments and the variables of `table`. The error
/// says why the engine has no flags for this pair.
pub fn write(engine: Launchable, table: &EngineTable, launch: &Launch) -> Result<String, String> {
    let flags = engine.flags(&without_the_pair(table).args);
    let command = (engine.launcher.command)(launch, &flags)?;
    let variables = table.env.iter().map(|(name, value)| variable(name, value));
    let words = command.iter().map(|word| quote(word).map(Cow::into_owned));
    let all: Result<Vec<_>, _> = variables.chain(words).collect();
    Ok(all?.join(" "))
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

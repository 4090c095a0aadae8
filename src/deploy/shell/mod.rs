//! Follows a launch script down each of its branches, to the servers that it may start. Nothing in
//! it is run.

mod arithmetic;
mod blocks;
mod builtins;
mod condition;
mod directives;
mod expand;
mod parser;
mod scope;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod way;
mod words;

use std::collections::BTreeSet;

use self::way::{Shell, Way};
use super::open;
use super::place::Place;
use super::process::ProcessSpec;
use super::program::Servers;
use super::text::Text;
use crate::support::limits::LAUNCH_LINE_BYTES;
use crate::support::text;

#[derive(Clone, Copy)]
pub enum Command<'a> {
    Script(&'a Text),
    /// As a container or a service is given them, with no shell to expand them.
    Words(&'a [Text]),
}

/// The servers that each way through `text` starts. The way that its defaults take comes first.
pub fn processes(text: &str, servers: &Servers) -> Result<Vec<Vec<ProcessSpec>>, String> {
    LAUNCH_LINE_BYTES.check(text.len())?;
    let decoded = text::decode(text.as_bytes())?;
    let text = without_fence(&decoded);
    // A Dockerfile or a Compose file gives a command as a list.
    let list = text
        .trim()
        .trim_start_matches("CMD")
        .trim_start_matches("command:");
    let place = Place::default();
    match serde_json::from_str::<Vec<String>>(list) {
        _ if open::is_open(text) => Err("it holds a code point that is no character".to_owned()),
        Ok(words) => {
            let words = Vec::from_iter(words.into_iter().map(Text::from));
            ways(Command::Words(&words), place, servers)
        }
        Err(_) => ways(Command::Script(&text.into()), place, servers),
    }
}

/// The servers that a command starts in `place` when each switch has its default.
pub fn started(
    command: Command,
    place: Place,
    servers: &Servers,
) -> Result<Vec<ProcessSpec>, String> {
    let mut ways = ways(command, place, servers)?.into_iter();
    Ok(ways.find(|way| !way.is_empty()).unwrap_or_default())
}

fn ways(
    command: Command,
    place: Place,
    servers: &Servers,
) -> Result<Vec<Vec<ProcessSpec>>, String> {
    let mut shell = Shell::new(servers);
    let way = |text| Way {
        scope: directives::first_scope(servers, text, place),
        ..Way::default()
    };
    let ways = match command {
        Command::Words(words) => shell.program(way(""), words, None, &BTreeSet::new())?,
        Command::Script(text) => shell.script(vec![way(text)], &syntax::parse(text)?)?,
    };
    Ok(ways.into_iter().map(|way| way.started).collect())
}

/// A line that is copied from a card's source comes between Markdown's backticks.
fn without_fence(text: &str) -> &str {
    let inside = || {
        let (_, rest) = text.trim().strip_prefix("```")?.split_once('\n')?;
        rest.strip_suffix("```")
    };
    inside().unwrap_or(text)
}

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
use super::process::ProcessSpec;
use super::program::Servers;
use crate::support::limits::LAUNCH_LINE_BYTES;
use crate::support::text;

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
    let mut shell = Shell::new(servers);
    let way = Way {
        scope: directives::first_scope(servers, text),
        ..Way::default()
    };
    let ways = match serde_json::from_str::<Vec<String>>(list) {
        _ if open::is_open(text) => return Err("it holds a control character".to_owned()),
        Ok(words) => shell.program(way, &words, None, &BTreeSet::new())?,
        Err(_) => shell.script(vec![way], &syntax::parse(text)?)?,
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

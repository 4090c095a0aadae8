//! The loops of a template. Engines look for one over a message's content, each in its own way, to
//! tell whether the template wants content as a list of parts.

use std::collections::BTreeSet;

use super::tags::{self, Tag};

/// No real template nests an expression, or renames its messages, this often.
pub const MOST_ROUNDS: usize = 32;

pub struct Loop<'w, 'a> {
    pub variable: &'a str,
    pub over: &'w [&'a str],
    pub in_macro: Option<&'a str>,
}

/// Whether `words` are the content of a message that has one of these names.
pub fn is_content_of(words: &[&str], names: &BTreeSet<&str>) -> bool {
    let path = path_of(words).unwrap_or_default();
    path.strip_suffix(".content")
        .is_some_and(|name| names.contains(name))
}

pub fn of<'w, 'a>(tags: &'w [Tag<'a>]) -> Vec<Loop<'w, 'a>> {
    let mut loops = Vec::new();
    let mut macros = Vec::new();
    for tag in tags.iter().filter(|tag| tag.is_statement) {
        match &tag.words[..] {
            ["macro", name, ..] => macros.push(*name),
            ["endmacro"] => drop(macros.pop()),
            ["for", variable, "in", ..] => loops.push(Loop {
                variable,
                over: tag.loop_source(),
                in_macro: macros.last().copied(),
            }),
            _ => {}
        }
    }
    loops
}

/// `message.content` for that, for `message['content']`, and for either sliced or filtered.
pub fn path_of(mut words: &[&str]) -> Option<String> {
    for _ in 0..MOST_ROUNDS {
        let stages = tags::split(words, "|");
        let is_a_filter = |stage: &&[&str]| match stage {
            [_] => true,
            [_, call @ ..] => call[0] == "(" && tags::closing(call) == Some(call.len() - 1),
            [] => false,
        };
        if !stages[1..].iter().all(is_a_filter) {
            return None;
        }
        words = match stages[0] {
            whole @ ["(", inner @ .., ")"] if tags::closing(whole) == Some(inner.len() + 1) => {
                inner
            }
            [before @ .., "]"] => {
                let start = before.iter().rposition(|word| *word == "[")?;
                if before[start..].contains(&":") {
                    &before[..start]
                } else {
                    return dotted(stages[0]);
                }
            }
            plain => return dotted(plain),
        };
    }
    None
}

fn dotted(words: &[&str]) -> Option<String> {
    match words {
        [name] => Some((*name).to_owned()),
        [name, ".", key] => Some(format!("{name}.{key}")),
        [name, "[", "'content'" | "\"content\"", "]"] => Some(format!("{name}.content")),
        _ => None,
    }
}

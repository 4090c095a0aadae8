//! Whether an engine takes a template to want content as a list of parts. Each looks for a loop over
//! a message's content, in its own way.

use std::collections::BTreeSet;

use super::tags::{self, Tag};
use crate::engine::EngineId;
use crate::engine::chat::{
    SGLANG_READS_MEDIA, VLLM_SEES_CONTENT, VLLM_SEES_MACROS, VLLM_SEES_NAMESPACES,
};
use crate::trial::chat::serving::Serving;

/// SGLang takes any of these words, wherever it stands, for a sign of parts.
const MEDIA: [&str; 4] = ["image", "audio", "video", "vision"];
/// No real template nests an expression, or renames its messages, this often.
const MOST_ROUNDS: usize = 32;

struct Loop<'w, 'a> {
    variable: &'a str,
    over: &'w [&'a str],
    in_macro: Option<&'a str>,
}

pub fn takes_parts(source: &str, tags: &[Tag], serving: &Serving) -> bool {
    let loops = loops(tags);
    let is_content_of = |words: &[&str], names: &BTreeSet<&str>| {
        let path = path_of(words).unwrap_or_default();
        (path.strip_suffix(".content")).is_some_and(|name| names.contains(name))
    };
    if serving.product == Some(EngineId::Sglang) {
        let reads_media = !serving.is_before(SGLANG_READS_MEDIA);
        let names = ["message", "msg", "m"].into();
        return (reads_media && MEDIA.iter().any(|word| source.contains(word)))
            || loops.iter().any(|each| is_content_of(each.over, &names));
    }

    let sees = |since| !serving.is_before(since);
    let lists = message_lists(tags, sees(VLLM_SEES_NAMESPACES));
    let is_list = |each: &&Loop| path_of(each.over).is_some_and(|path| lists.contains(&path));
    let messages = loops.iter().filter(is_list).map(|l| l.variable).collect();
    let is_content = |words: &[&str]| is_content_of(words, &messages);
    let given_content = tags::arguments(tags)
        .into_iter()
        .filter(|a| is_content(a.value));
    let parameters = given_content.filter_map(|a| Some((a.owner, *a.parameter.first()?)));
    let parameters = BTreeSet::from_iter(parameters);
    loops.iter().any(|each| match (each.over, each.in_macro) {
        _ if is_content(each.over) => true,
        ([name], Some(owner)) if sees(VLLM_SEES_MACROS) => parameters.contains(&(owner, *name)),
        (["content"], _) => sees(VLLM_SEES_CONTENT),
        _ => false,
    })
}

fn statements<'w, 'a>(tags: &'w [Tag<'a>]) -> impl Iterator<Item = &'w [&'a str]> {
    (tags.iter().filter(|tag| tag.is_statement)).map(|tag| &tag.words[..])
}

fn loops<'w, 'a>(tags: &'w [Tag<'a>]) -> Vec<Loop<'w, 'a>> {
    let (mut loops, mut macros) = (Vec::new(), Vec::new());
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

/// `messages`, and each variable that is set to it or to some of it.
fn message_lists(tags: &[Tag], sees_namespaces: bool) -> BTreeSet<String> {
    let mut assigned = Vec::new();
    for words in statements(tags) {
        match words {
            ["set", name, "=", "namespace", "(", fields @ .., ")"] if sees_namespaces => {
                for field in tags::split(fields, ",") {
                    if let [key, "=", value @ ..] = field {
                        assigned.push((format!("{name}.{key}"), path_of(value)));
                    }
                }
            }
            ["set", name, ".", key, "=", value @ ..] if sees_namespaces => {
                assigned.push((format!("{name}.{key}"), path_of(value)));
            }
            ["set", name, "=", value @ ..] => assigned.push(((*name).to_owned(), path_of(value))),
            _ => {}
        }
    }
    let mut lists = BTreeSet::from(["messages".to_owned()]);
    for (name, value) in assigned.iter().cycle().take(assigned.len() * MOST_ROUNDS) {
        if value.as_ref().is_some_and(|value| lists.contains(value)) {
            lists.insert(name.clone());
        }
    }
    lists
}

/// `message.content` for that, for `message['content']`, and for either sliced or filtered.
fn path_of(mut words: &[&str]) -> Option<String> {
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
                match before[start..].contains(&":") {
                    true => &before[..start],
                    false => return dotted(stages[0]),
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

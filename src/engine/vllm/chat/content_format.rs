//! Whether vLLM takes a template to want content as a list of parts.

use std::collections::BTreeSet;

use crate::chat::jinja::loops::{self, Loop, MOST_ROUNDS, is_content_of, path_of};
use crate::chat::jinja::tags::{self, Tag};
use crate::engine::chat::Settings;
use crate::engine::version::Version;

// From which release it sees each sign of that.
const SEES_CONTENT: Version = Version::new(0, 22, 0);
const SEES_MACROS: Version = Version::new(0, 30, 0);
const SEES_NAMESPACES: Version = Version::new(0, 33, 0);

pub fn takes_parts(settings: &Settings, tags: &[Tag]) -> bool {
    let loops = loops::of(tags);
    let sees = |since| !settings.is_before(since);
    let lists = message_lists(tags, sees(SEES_NAMESPACES));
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
        ([name], Some(owner)) if sees(SEES_MACROS) => parameters.contains(&(owner, *name)),
        (["content"], _) => sees(SEES_CONTENT),
        _ => false,
    })
}

/// `messages`, and each variable that is set to it or to some of it.
fn message_lists(tags: &[Tag], sees_namespaces: bool) -> BTreeSet<String> {
    let mut assigned = Vec::new();
    for tag in tags.iter().filter(|tag| tag.is_statement) {
        match &tag.words[..] {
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

//! What every Kubernetes object has, and how one is laid over another.

use std::collections::HashMap;

use crate::deploy::data::Node;
use crate::deploy::text::Text;

/// A stream's objects, with the items of each `List` in its place.
pub fn objects(documents: &[Node]) -> impl Iterator<Item = &Node> {
    documents.iter().flat_map(|document| match document {
        Node::List(items) => items,
        _ if kind(document).ends_with("List") => document.items_at("items"),
        _ => std::slice::from_ref(document),
    })
}

pub fn kind(object: &Node) -> &str {
    object.text_at("kind").map_or("", Text::as_str)
}

pub fn name(object: &Node) -> Option<&Text> {
    object
        .text_at("metadata.name")
        .or(object.text_at("metadata.generateName"))
}

pub fn namespace(object: &Node) -> Option<&Text> {
    object.text_at("metadata.namespace")
}

pub fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Node)>) -> Node {
    Node::Map(
        entries
            .into_iter()
            .map(|(key, value)| (key.into(), value))
            .collect(),
    )
}

/// Mappings merge by key, and lists of named mappings by name. Any other value of `over` replaces
/// that of `base`, but for the lists under the keys of `appended`.
pub fn merged(base: &Node, over: &Node, appended: &[&str]) -> Node {
    let by_name = |node: &Node| {
        let named = |item: &Node| Some((item.text_at("name")?.clone(), item.clone()));
        node.items().iter().map(named).collect::<Option<Vec<_>>>()
    };
    match (base, over, by_name(base).zip(by_name(over))) {
        (Node::Map(base), Node::Map(over), _) => Node::Map(by_key(base, over, appended).into()),
        (Node::List(_), Node::List(_), Some((base, over))) => {
            let items = by_key(&base, &over, appended).into_iter();
            Node::List(items.map(|(_, item)| item).collect())
        }
        _ if over.is_null() => base.clone(),
        _ => over.clone(),
    }
}

fn by_key(base: &[(Text, Node)], over: &[(Text, Node)], appended: &[&str]) -> Vec<(Text, Node)> {
    let places = base
        .iter()
        .enumerate()
        .map(|(at, (key, _))| (key.as_str(), at));
    let places: HashMap<&str, usize> = places.collect();
    let mut all = base.to_vec();
    for (key, value) in over {
        match places.get(key.as_str()) {
            Some(&at) if appended.contains(&key.as_str()) => {
                all[at].1 = Node::List([base[at].1.items(), value.items()].concat().into());
            }
            Some(&at) => all[at].1 = merged(&base[at].1, value, appended),
            None => all.push((key.clone(), value.clone())),
        }
    }
    all
}

//! YAML, and JSON as a kind of it.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarKind, ScanError, Span};

use super::node::Node;
use crate::deploy::text::Text;
use crate::support::limits::{YAML_NESTING, YAML_NODES};

const MERGE: &str = "<<";

/// A node, with how much it holds once its aliases are written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    nodes: usize,
    depth: usize,
}

/// A list or mapping that has not ended yet.
struct Unfinished {
    anchor: usize,
    children: Vec<Measured>,
}

pub fn documents(text: &Text) -> Result<Vec<Node>, String> {
    documents_after(0, text)
}

/// For a text that so many lines of its file come before.
pub(super) fn documents_after(lines: usize, text: &Text) -> Result<Vec<Node>, String> {
    let fault = |cause: ScanError| {
        let line = lines + cause.marker().line();
        format!("line {line} is not YAML: {}", cause.info())
    };
    let mut documents = Vec::new();
    let mut anchors: HashMap<usize, Measured> = HashMap::new();
    let mut stack: Vec<Unfinished> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(fault)?;
        let (anchor, finished) = match event {
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                stack.push(Unfinished {
                    anchor: anchor_id,
                    children: Vec::new(),
                });
                YAML_NESTING.check(stack.len())?;
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Unfinished { anchor, children } = stack.pop().ok_or("it is not YAML")?;
                let is_a_list = matches!(event, Event::SequenceEnd { .. });
                (anchor, collection(children, is_a_list)?)
            }
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => (anchor_id, scalar(text, span, &value, style.kind())),
            Event::Alias { anchor_id, .. } => {
                let anchored = anchors.get(&anchor_id).cloned();
                (0, anchored.ok_or("an alias stands inside its own anchor")?)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, finished.clone());
        }
        match stack.last_mut() {
            Some(parent) => parent.children.push(finished),
            None => documents.push(finished.node),
        }
    }
    Ok(documents)
}

fn scalar(text: &Text, span: Span, value: &str, style: ScalarKind) -> Measured {
    let written = span.slice(text).unwrap_or_default();
    let inside = match style {
        ScalarKind::SingleQuoted | ScalarKind::DoubleQuoted => written.get(1..),
        _ => Some(written),
    };
    let inside = text.part(inside.unwrap_or_default());
    let value = inside.decoded(value, style == ScalarKind::DoubleQuoted);
    Measured {
        // A long string counts for more, since each alias of it may be read again.
        nodes: 1 + value.len() / 64,
        depth: 0,
        node: match style {
            ScalarKind::Plain => Node::Plain(value),
            _ => Node::String(value),
        },
    }
}

fn collection(children: Vec<Measured>, is_a_list: bool) -> Result<Measured, String> {
    let nodes = 1 + children.iter().map(|child| child.nodes).sum::<usize>();
    let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
    YAML_NODES.check(nodes)?;
    YAML_NESTING.check(depth)?;
    let children = Vec::from_iter(children.into_iter().map(|child| child.node));
    let node = if is_a_list {
        Node::List(children.into())
    } else {
        mapping(&children)?
    };
    Ok(Measured { node, nodes, depth })
}

/// The last of two keys wins, then what is merged first.
fn mapping(keys_and_values: &[Node]) -> Result<Node, String> {
    let mut own = Vec::new();
    let mut merged = Vec::new();
    for [key, value] in keys_and_values.as_chunks().0 {
        match key {
            Node::Plain(key) if key == MERGE => {
                let sources = value.items().iter().chain([value]);
                merged.extend(sources.flat_map(Node::entries).map(|(k, v)| (k, v)));
            }
            Node::Plain(key) | Node::String(key) => own.push((key, value)),
            Node::List(_) | Node::Map(_) => {
                return Err("a key is a mapping, as in a template".into());
            }
        }
    }
    let mut seen = HashSet::new();
    own.reverse();
    own.retain(|(key, _)| seen.insert(key.as_str()));
    own.reverse();
    merged.retain(|(key, _)| seen.insert(key.as_str()));
    let entries = merged.into_iter().chain(own);
    let entries = entries.map(|(key, value)| (key.clone(), value.clone()));
    Ok(Node::Map(entries.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<Node>, String> {
        documents(&Text::in_a_file(text))
    }

    #[test]
    fn each_style_of_string_remembers_its_place() {
        let file = "a: one\nb: 'it''s'\nc: \"\\\"x\\\"\"\nd: >-\n  é\n  f\ne: |\n  # g\n  h\n";
        let root = &read(file).unwrap()[0];
        let sources = |key| root.text_at(key).unwrap().sources();
        assert_eq!(sources("a"), [(3, "one")]);
        assert_eq!(sources("b"), [(11, "it'"), (15, "s")]);
        assert_eq!(sources("c"), [(23, "\"x"), (26, "\"")]);
        assert_eq!(sources("d"), [(37, "é"), (42, "f")]);
        assert_eq!(sources("e"), [(51, "# g\n"), (57, "h\n")]);
    }

    #[test]
    fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
        let file = "x: &x {a: 1, b: 1}\ny: &y {b: 2, c: 2}\nz: {a: 0, <<: [*x, *y], a: 3}";
        let root = &read(file).unwrap()[0];
        let values = ["z.a", "z.b", "z.c"].map(|path| root.text_at(path).unwrap().as_str());
        assert_eq!(values, ["3", "1", "2"]);
    }

    #[test]
    fn aliases_that_multiply_are_refused() {
        let level = |n: usize| format!("a{}: &a{0} [*a{n}, *a{n}, *a{n}, *a{n}]\n", n + 1);
        let file = format!("a0: &a0 x\n{}", String::from_iter((0..30).map(level)));
        assert_eq!(read(&file).unwrap_err(), YAML_NODES.refusal());
    }
}

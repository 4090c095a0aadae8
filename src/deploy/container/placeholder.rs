//! What `envsubst`, a controller or a chart has still to fill in.

use std::sync::LazyLock;

use regex::Regex;

use crate::deploy::data::Node;
use crate::deploy::open;
use crate::deploy::place::Place;
use crate::deploy::text::Text;

/// No shell is left to expand these, and no engine does.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let name = "([A-Z][A-Za-z0-9_.]*)";
    let pattern = format!(r"\$\{{{name}\}}|\$([A-Z][A-Z0-9_]+)\b|\{{\{{ *\.?{name} *\}}\}}");
    Regex::new(&pattern).expect("the pattern is a constant")
});

static HELM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\{\{[^{}]*(\.(Values|Release|Chart)\b|\binclude ")"#)
        .expect("the pattern is a constant")
});

/// With the value of `--env` for each placeholder, or else an open one.
pub fn filled(word: &Text, place: &Place) -> Text {
    let mut filled = Text::default();
    let mut done = 0;
    for found in PLACEHOLDER.captures_iter(word) {
        let (_, [name]) = found.extract();
        filled.push_slice(word, done..found.get_match().start());
        filled.push(
            &place
                .supplied(name)
                .unwrap_or_else(|| open::variable(name).into()),
        );
        done = found.get_match().end();
    }
    filled.push_slice(word, done..word.len());
    filled
}

/// Whether any of it is still a chart's template.
pub fn is_a_template(node: &Node) -> bool {
    match node {
        Node::Plain(text) | Node::String(text) => HELM.is_match(text),
        Node::List(items) => items.iter().any(is_a_template),
        Node::Map(entries) => entries.iter().any(|(_, value)| is_a_template(value)),
    }
}

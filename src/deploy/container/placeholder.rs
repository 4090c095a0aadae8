//! What Kubernetes, `envsubst`, a controller or a chart has still to fill in.

use std::sync::LazyLock;

use regex::Regex;

use super::budget::Budget;
use crate::deploy::data::Node;
use crate::deploy::open;
use crate::deploy::place::Place;
use crate::deploy::text::Text;
use crate::deploy::word::is_in_a_name;
use crate::support::limits::LAUNCH_VARIABLE_BYTES;

/// No shell is left to expand these, and no engine does.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let name = "([A-Z][A-Za-z0-9_.]*)";
    let pattern = format!(r"\$\{{{name}\}}|\$([A-Z][A-Z0-9_]+)\b|\{{\{{ *\.?{name} *\}}\}}");
    Regex::new(&pattern).expect("the pattern is a constant")
});

/// `{{ name }}`, `{name}` and `<NAME>`, which the launcher or its user fills in, and the braces that
/// Python's `format` takes for one. A shell's `${NAME}` is matched so that it is passed over.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let template = r#"\$?\{\{-? *\.?(?<template>[A-Za-z_][\w.-]*)[^{}]*\}\}"#;
    let others = r"\$\{\w+|\{(?<field>[A-Za-z_]\w*)\}|[ =]<(?<blank>[A-Za-z][\w-]*)>";
    Regex::new(&format!(r"{template}|{others}|\{{\{{|\}}\}}")).expect("the pattern is a constant")
});

static HELM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\{\{[^{}]*(\.(Values|Release|Chart)\b|\binclude ")"#)
        .expect("the pattern is a constant")
});

/// Kubernetes leaves `$(NAME)` as it is if nothing sets it. One in capitals is then taken for a variable
/// that a controller or a Secret sets, and any other for a shell's command.
pub fn expanded(text: &Text, place: &Place, budget: &Budget) -> Result<Text, String> {
    let mut done = Text::default();
    let mut rest = text.as_str();
    while let Some(at) = rest.find('$') {
        let after = &rest[at + 1..];
        let value = after.strip_prefix('(').and_then(|inside| {
            let end = inside.find(|c| !is_in_a_name(c) && !"-.".contains(c))?;
            let name = Some(&inside[..end]).filter(|_| inside[end..].starts_with(')'))?;
            let is_a_variable =
                name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase);
            let value = place.environment.get(name).cloned();
            Some((
                value.or(is_a_variable.then(|| open::variable(name).into()))?,
                end + 2,
            ))
        });
        done.push(&text.part(&rest[..at + usize::from(value.is_none())]));
        let (value, length) = value.unwrap_or((Text::default(), after.starts_with('$').into()));
        done.push(&value);
        LAUNCH_VARIABLE_BYTES.check(done.len())?;
        rest = &after[length..];
    }
    done.push(&text.part(rest));
    budget.spend(done.len())?;
    Ok(done)
}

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

/// With `value` of its name for each field that a launcher fills in.
pub fn templated(
    text: &Text,
    value: &dyn Fn(&str) -> Text,
    budget: &Budget,
) -> Result<Text, String> {
    let has_fields = FIELD
        .captures_iter(text)
        .any(|one| one.name("field").is_some());
    let mut filled = Text::default();
    let mut done = 0;
    for found in FIELD.captures_iter(text) {
        let whole = found.get_match();
        let name = ["template", "field", "blank"]
            .iter()
            .find_map(|kind| found.name(kind));
        let (start, value) = match name {
            Some(name) => {
                let space = usize::from(found.name("blank").is_some());
                (whole.start() + space, value(name.as_str()))
            }
            None if has_fields && !whole.as_str().starts_with('$') => {
                (whole.start() + 1, Text::default())
            }
            None => continue,
        };
        budget.spend(value.len())?;
        filled.push_slice(text, done..start);
        filled.push(&value);
        done = whole.end();
    }
    filled.push_slice(text, done..text.len());
    Ok(filled)
}

/// Whether any of it is still a chart's template.
pub fn is_a_template(node: &Node) -> bool {
    match node {
        Node::Plain(text) | Node::String(text) => HELM.is_match(text),
        Node::List(items) => items.iter().any(is_a_template),
        Node::Map(entries) => entries.iter().any(|(_, value)| is_a_template(value)),
    }
}

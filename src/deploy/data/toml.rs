//! TOML.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::node::Node;
use crate::deploy::text::Text;

pub fn document(text: &Text) -> Result<Node, String> {
    let root = DeTable::parse(text).map_err(|e| format!("it is not TOML: {}", e.message()))?;
    Ok(table(text, root.get_ref()))
}

fn table(text: &Text, table: &DeTable) -> Node {
    let entries = table.iter().map(|(key, value)| {
        let key = string(&text.slice(key.span()), key.get_ref());
        (key, node(text, value))
    });
    Node::Map(entries.collect())
}

fn node(text: &Text, value: &Spanned<DeValue>) -> Node {
    match value.get_ref() {
        DeValue::Table(inner) => table(text, inner),
        DeValue::Array(items) => Node::List(items.iter().map(|item| node(text, item)).collect()),
        DeValue::String(own) => Node::String(string(&text.slice(value.span()), own)),
        _ => Node::Plain(text.slice(value.span())),
    }
}

fn string(written: &Text, value: &str) -> Text {
    let mut quotes = ["\"\"\"", "'''", "\"", "'"].into_iter();
    let inside = quotes.find_map(|quote| written.strip_prefix(quote));
    let inside = written.part(inside.unwrap_or(written));
    inside.decoded(value, written.starts_with('"'))
}

//! Adds, removes and rewrites the keys of a mapping of JSON or YAML, which may be inside a string.

use serde_json::Value;

use super::extent::{self, end_of_block, end_of_word, pattern};
use super::item::{Item, Layout};
use super::quoting::{is_no_string, is_plain};
use super::splice::Edit;
use crate::deploy::text::Text;

/// A key and its value as they are written.
struct Entry {
    item: Item,
    /// Around the key, with the backslashes that escape it.
    quote: String,
    /// With the white space around it.
    colon: String,
}

impl Entry {
    fn of(key: &Text) -> Option<Self> {
        let [piece] = key.pieces() else {
            return None;
        };
        let (text, span) = (&piece.document.text, piece.span());
        let quote = extent::quote_before(text, span.start);
        let start = span.start - quote.len();
        let colon = pattern!(r"^[ \t]*[:=][ \t]*").find(text[span.end..].strip_prefix(quote)?)?;
        let (layout, end) = match extent::sign_before(text, start) {
            Some('{' | ',') => (
                Layout::Commas(if colon.as_str().ends_with(' ') {
                    " "
                } else {
                    ""
                }),
                end_of_word(text, span.end + quote.len() + colon.end(), ",\n"),
            ),
            _ => {
                let column = extent::before(text, start).len();
                (Layout::Lines, end_of_block(text, start, column))
            }
        };
        let has_a_value_below = layout == Layout::Lines && colon.as_str() == ":";
        Some(Self {
            item: Item {
                document: piece.document.clone(),
                span: start..end,
                layout,
            },
            quote: quote.to_owned(),
            colon: if has_a_value_below {
                ": "
            } else {
                colon.as_str()
            }
            .to_owned(),
        })
    }

    /// Another entry in its style.
    fn like(&self, key: &str, value: &Value) -> String {
        let Self { quote, colon, .. } = self;
        let is_bare = |text: &str| is_plain(text) && !is_no_string(text) && !text.contains(',');
        let value = match value {
            _ if !quote.is_empty() => value.to_string().replace('"', quote),
            Value::String(text) if is_bare(text) && !colon.contains('=') => text.clone(),
            _ => value.to_string(),
        };
        format!("{quote}{key}{quote}{colon}{value}")
    }
}

/// Puts an entry before the one at `at` of `keys`, or failing that as near to it as it can.
pub fn add(keys: &[&Text], at: usize, key: &str, value: &Value) -> Vec<Edit> {
    let mut places = Vec::from_iter((0..keys.len()).flat_map(|own| [(own, false), (own, true)]));
    places.sort_by_key(|(own, is_after)| at.abs_diff(own + usize::from(*is_after)));
    let beside = |(own, is_after): (usize, bool)| {
        let entry = Entry::of(keys[own])?;
        let place = if is_after {
            Item::append
        } else {
            Item::prepend
        };
        Some(place(&entry.item, &entry.like(key, value)))
    };
    places.into_iter().filter_map(beside).flatten().collect()
}

pub fn remove(key: &Text) -> Vec<Edit> {
    Entry::of(key).map_or_else(Vec::new, |entry| entry.item.remove())
}

/// For a value that cannot be replaced as a string is: a list, a mapping, or one of another type.
pub fn rewrite(key: &Text, value: &Value) -> Option<Edit> {
    Entry::of(key).map(|entry| entry.item.replace(&entry.like(key, value)))
}

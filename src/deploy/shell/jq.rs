//! `jq -n`, where it only fills in a JSON object.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::deploy::text::Text;
use crate::support::limits::LAUNCH_VARIABLE_BYTES;

/// Nothing if its filter does any more than that.
pub fn filled_in(mut words: &[Text]) -> Option<Text> {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""[^"\\]*"|\$?[A-Za-z_][A-Za-z0-9_]*(?:[ ]*:)?|[0-9.]+|(?s:.)"#)
            .expect("the pattern is a constant")
    });
    let quoted = |text: &Text| Text::joined([&Text::default(), text, &Text::default()], "\"");
    let mut values = BTreeMap::new();
    let mut filter = None;
    let mut has_no_input = false;
    while let Some((word, rest)) = words.split_first() {
        words = rest;
        match (word.as_str(), rest) {
            ("--arg" | "--argjson", [name, value, rest @ ..]) => {
                let value = match value {
                    json if word == "--argjson" => json.clone(),
                    text if text.contains(['"', '\\', '\n']) => return None,
                    text => quoted(text),
                };
                values.insert(name.as_str(), value);
                words = rest;
            }
            ("-n" | "-nc" | "-cn" | "--null-input", _) => has_no_input = true,
            ("-c" | "--compact-output", _) => {}
            _ if filter.is_none() && word.trim_start().starts_with('{') => filter = Some(word),
            _ => return None,
        }
    }
    let filter = filter.filter(|_| has_no_input)?;
    let mut json = Text::default();
    for token in TOKENS.find_iter(filter).map(|found| found.as_str()) {
        let is_plain = |c: char| c.is_ascii_digit() || "\"{}[]:,".contains(c);
        match (token.strip_prefix('$'), token.strip_suffix(':')) {
            (Some(name), _) => json.push(values.get(name)?),
            _ if token.trim().is_empty() => {}
            _ if token.starts_with(is_plain) || ["true", "false", "null"].contains(&token) => {
                json.push(&filter.part(token))
            }
            (_, Some(key)) => {
                json.push(&quoted(&filter.part(key.trim_end())));
                json.push(&filter.part(&token[key.len()..]));
            }
            _ => return None,
        }
        LAUNCH_VARIABLE_BYTES.check(json.len()).ok()?;
    }
    Some(json)
}

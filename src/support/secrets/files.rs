//! Whether a file that is about to be copied holds a real secret, and not just an example of one.

use serde_json::Value;

use super::purpose::{KeyPath, Purpose, is_no_word};
use super::replace::{REDACTED, redacted};
use super::structure;
use super::text::{self, Kind};

/// What cards and examples write where the reader's own secret goes.
const PLACEHOLDERS: [&str; 8] = [
    "your", "xxxx", "example", "dummy", "abc123", "...", "****", "redacted",
];
const EXTENSIONS: [&str; 8] = ["json", "yaml", "yml", "toml", "env", "ini", "cfg", "conf"];
/// A JSON file may give each token its number, and "password" is a token.
const MOST_ID_DIGITS: usize = 7;

/// For prose and code, where only the look of a value tells it from a variable's name.
pub fn holds_a_secret(text: &str) -> bool {
    text::find(text, Kind::Prose).into_iter().any(|span| {
        let is_a_login = text[span.end..].starts_with('@');
        let is_literal = is_a_login || text[..span.start].ends_with(['"', '\'']);
        let whole = &text[span];
        let value = whole
            .split_once(':')
            .map_or(whole, |(_, password)| password);
        let lower_case = value.to_lowercase();
        let is_in_one_case = value == lower_case || value == value.to_uppercase();
        let is_a_word = ["password", "secret", "token", "key", "pass"]
            .iter()
            .any(|word| lower_case.ends_with(word));
        let is_a_name =
            value.contains(['_', '.']) && !is_no_word(value) && !value.starts_with("hf_");
        let is_code = if is_literal {
            is_in_one_case && (is_a_word || is_a_name)
        } else {
            is_a_word || is_a_name || value.contains(['(', '[', '{', '<'])
        };
        whole.len() >= 6
            && whole.starts_with(|c| !" ,=".contains(c))
            && !(is_code
                || stands_for_one(value)
                || PLACEHOLDERS.iter().any(|p| lower_case.contains(p)))
    })
}

/// Such as `$NAME`, `${name}`, `{{ name }}` or `<key>`.
fn stands_for_one(value: &str) -> bool {
    let is_a_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name == name.to_uppercase() || name == name.to_lowercase()
    });
    let is_between = |(open, close)| value.starts_with(open) && value.ends_with(close);
    is_a_variable
        || [('<', '>'), ('{', '}'), ('[', ']')]
            .into_iter()
            .any(is_between)
        || ["", "EMPTY", REDACTED].contains(&value)
}

/// A YAML, JSON, TOML or env file, in which a value is a secret by what its key is for.
pub struct SettingsFile {
    /// Its settings with a placeholder for each secret. Absent if it could not be parsed.
    pub without_secrets: Option<String>,
    /// Whether it has a value that a record would hide.
    pub may_hold_a_secret: bool,
    /// Whether one of those is under a name that can mean nothing else.
    pub surely_holds_a_secret: bool,
    is_json: bool,
}

impl SettingsFile {
    pub fn is_the_name_of_one(name: &str) -> bool {
        EXTENSIONS.contains(&name.rsplit('.').next().unwrap_or(name))
    }

    pub fn read(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let table = |value: &Value| value.is_object() || value.is_array();
        let json = serde_json::from_str(text).ok().filter(table);
        let in_prose = holds_a_secret(text);
        let mut file = Self {
            without_secrets: None,
            may_hold_a_secret: in_prose,
            surely_holds_a_secret: in_prose,
            is_json: json.is_some(),
        };
        let parsed = json
            .or_else(|| toml::from_str(text).ok())
            .or_else(|| serde_saphyr::from_str(text).ok().filter(table));
        match parsed {
            Some(mut settings) => {
                file.hide(KeyPath::default(), &mut settings);
                file.without_secrets = Some(settings.to_string());
                // A key that was switched off may still be good.
                let comments = text
                    .lines()
                    .filter_map(|line| line.trim_start().strip_prefix('#'));
                let one_word = comments.filter(|line| line.split_whitespace().count() <= 3);
                let sure = file.surely_holds_a_secret;
                file.hide_in_lines(one_word);
                file.surely_holds_a_secret = sure;
            }
            None => {
                let lines = file.hide_in_lines(text.lines());
                // In broken YAML a secret may be on a line of its own, and would be missed.
                let is_plain = |line: &str| {
                    line.contains('=') || line.trim().is_empty() || line.starts_with(['#', '['])
                };
                file.without_secrets = text.lines().all(is_plain).then_some(lines);
            }
        }
        file
    }

    fn hide_in_lines<'a>(&mut self, lines: impl Iterator<Item = &'a str>) -> String {
        let mut kept = String::new();
        for line in lines {
            let (name, value) = line.split_once(['=', ':']).unwrap_or(("", line));
            let path = KeyPath::of_variable_or_key(name.split_whitespace().last().unwrap_or(name));
            kept += name;
            kept += "=";
            kept += &self.hidden(path, value.trim().trim_matches(['"', '\'']));
            kept += "\n";
        }
        kept
    }

    fn hide(&mut self, path: KeyPath, value: &mut Value) {
        match value {
            Value::Object(keys) => {
                for (key, item) in keys {
                    self.hide(path.join(key), item);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(path, item)),
            Value::String(text) => *text = self.hidden(path, text),
            Value::Number(number) => {
                let digits = number.to_string();
                let is_an_id = self.is_json && (digits.len() <= MOST_ID_DIGITS || number.is_f64());
                if !is_an_id && self.hidden(path, &digits) != digits {
                    *value = REDACTED.into();
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn hidden(&mut self, path: KeyPath, value: &str) -> String {
        let mut spans = structure::in_value(path, value, 0);
        spans.retain(|span| !stands_for_one(&value[span.clone()]));
        let lower_case = value.to_lowercase();
        self.may_hold_a_secret |= !spans.is_empty();
        self.surely_holds_a_secret |= !spans.is_empty()
            && path.purpose == Purpose::Secret
            && !PLACEHOLDERS.iter().any(|p| lower_case.contains(p));
        redacted(value, spans)
    }
}

//! systemd's settings, words and variables, which look like a shell's and are not.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::deploy::open;
use crate::deploy::text::Text;
use crate::deploy::word::{assignment, is_in_a_name};

pub struct Setting {
    pub section: String,
    pub key: String,
    pub value: Text,
}

pub fn settings(text: &Text) -> Vec<Setting> {
    let mut all = Vec::new();
    let mut section = String::new();
    let mut line = Text::default();
    for next in text
        .lines()
        .map(str::trim)
        .chain([""])
        .filter(|line| !line.starts_with(['#', ';']))
    {
        if let Some(start) = next.strip_suffix('\\') {
            line.push(&text.part(start));
            line.push_str(" ");
            continue;
        }
        line.push(&text.part(next));
        if let Some(name) = line.strip_prefix('[') {
            section = name
                .chars()
                .take_while(char::is_ascii_alphabetic)
                .take(32)
                .collect();
        } else if let Some((key, value)) = line.split_once('=') {
            all.push(Setting {
                section: section.clone(),
                key: key.trim().to_owned(),
                value: line.part(value.trim()),
            });
        }
        line = Text::default();
    }
    all
}

/// Quotes may stand anywhere in a word, and a backslash has its meaning inside either kind.
pub fn words(text: &Text) -> Result<Vec<Text>, String> {
    let mut words = Vec::new();
    let mut word: Option<Text> = None;
    let mut quote = None;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if quote.is_none() && character.is_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match character {
            '"' | '\'' if quote.is_none() => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            '\\' => match characters.next() {
                Some((_, 'n')) => word.push_str("\n"),
                Some((_, 't')) => word.push_str("\t"),
                Some((_, 's')) => word.push_str(" "),
                Some((next, '\\' | '"' | '\'')) => word.push_slice(text, next..next + 1),
                Some((next, other)) => word.push_slice(text, at..next + other.len_utf8()),
                None => {}
            },
            _ => word.push_slice(text, at..at + character.len_utf8()),
        }
    }
    words.extend(word);
    match quote {
        Some(quote) => Err(format!("a quote has no closing {quote}")),
        None => Ok(words),
    }
}

/// `text` with each match of `pattern` replaced by what `value` makes of its first group.
fn replaced(text: &Text, pattern: &Regex, value: impl Fn(&str) -> Text) -> Text {
    let mut result = Text::default();
    let mut done = 0;
    for found in pattern.captures_iter(text) {
        let whole = found.get_match();
        result.push_slice(text, done..whole.start());
        result.push(&value(found.get(1).map_or("", |group| group.as_str())));
        done = whole.end();
    }
    result.push_slice(text, done..text.len());
    result
}

/// With `%i` and the like written out. `variable` gives a value that the unit does not hold.
pub fn specified(text: &Text, unit: &str, variable: impl Fn(&str) -> Text) -> Text {
    static SPECIFIERS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("%([%A-Za-z])").expect("the pattern is a constant"));
    let stem = unit.rsplit_once('.').map_or(unit, |(stem, _)| stem);
    let (prefix, instance) = stem.split_once('@').unwrap_or((stem, ""));
    replaced(text, &SPECIFIERS, |letter| match letter {
        "%" => "%".into(),
        "i" | "I" if stem.ends_with('@') => variable("INSTANCE"),
        "i" => instance.into(),
        "I" => instance.replace('-', "/").into(),
        "p" => prefix.into(),
        "n" if !stem.ends_with('@') => unit.into(),
        "N" if !stem.ends_with('@') => stem.into(),
        "h" => variable("HOME"),
        "u" => variable("USER"),
        "H" => variable("HOSTNAME"),
        _ => open::variable(&format!("SPECIFIER_{letter}")).into(),
    })
}

/// `${NAME}` is a part of one word, and `$NAME` alone is split into words.
pub fn expanded(word: &Text, variable: impl Fn(&str) -> Text) -> Result<Vec<Text>, String> {
    static VARIABLES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$\$|\$\{([A-Za-z0-9_]+)\}").expect("the pattern is a constant")
    });
    match word.strip_prefix('$') {
        Some(name) if !name.is_empty() && name.chars().all(is_in_a_name) => words(&variable(name)),
        _ => Ok(vec![replaced(word, &VARIABLES, |name| {
            if name.is_empty() {
                "$".into()
            } else {
                variable(name)
            }
        })]),
    }
}

/// The variables of an `EnvironmentFile`. Quotes count only around a whole value.
pub fn variables(text: &Text) -> BTreeMap<String, Text> {
    static LINES: LazyLock<Regex> = LazyLock::new(|| {
        let value = r#"'([^']*)'|"((?:\\(?s:.)|[^"\\])*)"|((?:\\(?s:.)|[^\n\\])*)"#;
        Regex::new(&format!(
            r"(?m)^[ \t]*([A-Za-z0-9_]+)[ \t]*=[ \t]*(?:{value})"
        ))
        .expect("the pattern is a constant")
    });
    static ESCAPES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\\(?:\n|(["\\`$]))"#).expect("the pattern is a constant"));
    let variable = |found: regex::Captures| {
        let value = match (found.get(2), found.get(3), found.get(4)) {
            (Some(literal), ..) => text.part(literal.as_str()),
            (_, quoted, bare) => {
                let value = quoted
                    .map(|one| one.as_str())
                    .or(bare.map(|one| one.as_str().trim_end()));
                replaced(
                    &text.part(value.unwrap_or_default()),
                    &ESCAPES,
                    |character| character.into(),
                )
            }
        };
        (found[1].to_owned(), value)
    };
    LINES.captures_iter(text).map(variable).collect()
}

/// Those of an `Environment` line.
pub fn assignments(text: &Text) -> Result<Vec<(String, Text)>, String> {
    let variable =
        |word: &Text| assignment(word).map(|(name, _, value)| (name.to_owned(), word.part(value)));
    Ok(words(text)?.iter().filter_map(variable).collect())
}

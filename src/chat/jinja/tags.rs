//! Cuts a template's tags into words. minijinja keeps its own syntax tree private.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

static OPENING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{[%{#][-+]?").expect("the pattern is a constant"));
/// A string, a name or number, the end of a tag, or one other character.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\w+|[-+]?%\}|-?\}\}|[=!<>]=|\S"#)
        .expect("the pattern is a constant")
});

/// No real template calls macros this often in one tag.
const MOST_CALLS: usize = 64;

pub struct Tag<'a> {
    /// Whether it is `{% ... %}`, and not `{{ ... }}`.
    pub is_statement: bool,
    /// Slices of the source. A string keeps its quotes.
    pub words: Vec<&'a str>,
}

/// What one call of a macro gives for one of its parameters.
pub struct Argument<'w, 'a> {
    pub owner: &'a str,
    /// Its name, and then `=` and its default if it has one.
    pub parameter: &'w [&'a str],
    pub value: &'w [&'a str],
}

impl<'a> Tag<'a> {
    /// The name and the parameters of the macro that it opens.
    pub fn definition(&self) -> Option<(&'a str, Vec<&[&'a str]>)> {
        match &self.words[..] {
            ["macro", name, "(", parameters @ .., ")"] => Some((name, split(parameters, ","))),
            _ => None,
        }
    }

    /// What a `for` goes through. It is empty for any other tag.
    pub fn loop_source(&self) -> &[&'a str] {
        let words = self
            .words
            .strip_suffix(&["recursive"])
            .unwrap_or(&self.words);
        let is_loop = self.is_statement && words.first() == Some(&"for");
        let start = words.iter().position(|word| is_loop && *word == "in");
        start.map_or(&[], |start| split(&words[start + 1..], "if")[0])
    }
}

pub fn of(source: &str) -> Vec<Tag<'_>> {
    let mut tags = Vec::new();
    let mut rest = source;
    while let Some(opening) = OPENING.find(rest) {
        rest = &rest[opening.end()..];
        if opening.as_str().starts_with("{#") {
            rest = rest.split_once("#}").map_or("", |(_, after)| after);
            continue;
        }
        let is_statement = opening.as_str().starts_with("{%");
        let mut words = Vec::new();
        let mut braces = 0;
        while let Some(found) = WORD.find(rest) {
            let mut word = found.as_str();
            if braces > 0 && word == "}}" {
                word = &word[..1];
            }
            rest = &rest[found.start() + word.len()..];
            match word {
                "{" => braces += 1,
                "}" => braces -= 1,
                _ if word.ends_with("%}") || word.ends_with("}}") => break,
                _ => {}
            }
            words.push(word);
        }
        if is_statement && words == ["raw"] {
            rest = rest.split_once("endraw").map_or("", |(_, after)| after);
        }
        tags.push(Tag {
            is_statement,
            words,
        });
    }
    tags
}

pub fn arguments<'w, 'a>(tags: &'w [Tag<'a>]) -> Vec<Argument<'w, 'a>> {
    let macros = BTreeMap::from_iter(tags.iter().filter_map(Tag::definition));
    let mut found = Vec::new();
    for tag in tags.iter().filter(|tag| tag.definition().is_none()) {
        let calls = tag.words.iter().enumerate();
        let calls = calls.filter_map(|(place, name)| Some((place, *name, macros.get(name)?)));
        for (place, owner, parameters) in calls.take(MOST_CALLS) {
            let call = &tag.words[place + 1..];
            let Some(["(", given @ .., ")"]) = closing(call).map(|end| &call[..=end]) else {
                continue;
            };
            for (number, argument) in split(given, ",").into_iter().enumerate() {
                let (parameter, value) = match argument {
                    [key, "=", value @ ..] => {
                        (parameters.iter().find(|p| p.first() == Some(key)), value)
                    }
                    value => (parameters.get(number), value),
                };
                found.extend(parameter.map(|parameter| Argument {
                    owner,
                    parameter,
                    value,
                }));
            }
        }
    }
    found
}

/// The place of the bracket that closes the one with which `words` begins.
pub fn closing(words: &[&str]) -> Option<usize> {
    let mut depth = 0;
    words.iter().position(|word| {
        match *word {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        depth <= 0
    })
}

/// The stretches between the separators that are outside brackets.
pub fn split<'w, 'a>(words: &'w [&'a str], separator: &str) -> Vec<&'w [&'a str]> {
    let mut stretches = Vec::new();
    let mut start = 0;
    let mut place = 0;
    while place < words.len() {
        if words[place] == separator {
            stretches.push(&words[start..place]);
            start = place + 1;
        }
        place += closing(&words[place..]).unwrap_or(words.len()) + 1;
    }
    stretches.push(&words[start..]);
    stretches
}

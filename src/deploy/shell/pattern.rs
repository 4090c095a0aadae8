//! The patterns of `case`, `[[ ]]` and `${NAME#...}`.

use std::ops::Range;

use crate::deploy::open;

pub struct Pattern(Vec<Token>);

#[derive(PartialEq)]
enum Token {
    Star,
    /// Whether it is negated, and its ranges. `?` is the negation of none.
    Set(bool, Vec<(char, char)>),
}

const CLASSES: [(&str, &str); 7] = [
    ("[:space:]", "\t\r  "),
    ("[:blank:]", "\t\t  "),
    ("[:digit:]", "09"),
    ("[:lower:]", "az"),
    ("[:upper:]", "AZ"),
    ("[:alpha:]", "azAZ"),
    ("[:alnum:]", "azAZ09"),
];

impl Pattern {
    /// A backslash takes the meaning from the next character. Nothing if it is open or extended.
    pub fn new(text: &str) -> Option<Self> {
        let mut tokens = Vec::new();
        let mut rest = text.chars();
        let mut may_have_a_set = true;
        while let Some(mut character) = rest.next() {
            if character == '[' && may_have_a_set {
                if let Some((set, after)) = set(rest.as_str()) {
                    tokens.push(set);
                    rest = after.chars();
                    continue;
                }
                may_have_a_set = false;
            }
            tokens.push(match character {
                '(' => return None,
                '*' => Token::Star,
                '?' => Token::Set(true, Vec::new()),
                _ => {
                    if character == '\\' {
                        character = rest.next().unwrap_or(character);
                    }
                    Token::Set(false, vec![(character, character)])
                }
            });
        }
        (!open::is_open(text)).then_some(Self(tokens))
    }

    /// The one text that it matches, if it has no wildcard.
    pub fn literal(&self) -> Option<String> {
        let character = |token: &Token| match token {
            Token::Set(false, ranges) if ranges.len() == 1 && ranges[0].0 == ranges[0].1 => {
                Some(ranges[0].0)
            }
            _ => None,
        };
        self.0.iter().map(character).collect()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.beginnings(text).last() == Some(&text.len())
    }

    /// The lengths of the beginnings of `text` that it matches, shortest first.
    pub fn beginnings(&self, text: &str) -> Vec<usize> {
        lengths(&Vec::from_iter(&self.0), text.chars())
    }

    pub fn endings(&self, text: &str) -> Vec<usize> {
        lengths(&Vec::from_iter(self.0.iter().rev()), text.chars().rev())
    }

    /// The longest match at each place where one begins, without overlaps.
    pub fn found_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for (at, _) in text.char_indices() {
            if found.last().is_none_or(|last| last.end <= at) {
                let longest = self.beginnings(&text[at..]).pop().filter(|n| *n > 0);
                found.extend(longest.map(|length| at..at + length));
            }
        }
        found
    }
}

/// What follows a `[`, and what is left after its `]`.
fn set(text: &str) -> Option<(Token, &str)> {
    let mut rest = text.strip_prefix(['!', '^']).unwrap_or(text);
    let is_negated = rest.len() < text.len();
    let mut ranges = Vec::new();
    while ranges.is_empty() || !rest.starts_with(']') {
        if let Some((name, ends)) = CLASSES.iter().find(|(name, _)| rest.starts_with(name)) {
            let ends = ends.as_bytes().chunks(2);
            ranges.extend(ends.map(|pair| (char::from(pair[0]), char::from(pair[1]))));
            rest = &rest[name.len()..];
            continue;
        }
        let mut characters = rest.strip_prefix('\\').unwrap_or(rest).chars();
        let first = characters.next()?;
        let after = characters.as_str();
        let is_a_range = after.starts_with('-') && !after.starts_with("-]");
        let last = if is_a_range {
            characters.nth(1)?
        } else {
            first
        };
        ranges.push((first, last));
        rest = characters.as_str();
    }
    Some((Token::Set(is_negated, ranges), &rest[1..]))
}

/// Keeps every place in the pattern that the text so far may have reached, so it never goes back.
fn lengths(tokens: &[&Token], mut text: impl Iterator<Item = char>) -> Vec<usize> {
    let mut reached = vec![false; tokens.len() + 1];
    reached[0] = true;
    let mut found = Vec::new();
    let mut length = 0;
    loop {
        for (at, token) in tokens.iter().enumerate() {
            reached[at + 1] |= reached[at] && **token == Token::Star;
        }
        found.extend(reached[tokens.len()].then_some(length));
        let Some(character) = text.next().filter(|_| reached.contains(&true)) else {
            return found;
        };
        length += character.len_utf8();
        reached[tokens.len()] = false;
        for (at, token) in tokens.iter().enumerate().rev() {
            if let Token::Set(is_negated, ranges) = token {
                let is_in = ranges.iter().any(|(a, b)| (*a..=*b).contains(&character));
                reached[at + 1] |= reached[at] && is_in != *is_negated;
                reached[at] = false;
            }
        }
    }
}

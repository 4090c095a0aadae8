//! Edits a template where Python's Jinja gives its syntax a meaning that minijinja cannot be taught.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::tags::{self, Argument, Tag};

/// A dictionary's methods. `x.items` is the method even where there is such a key, and `x['items']`
/// is the method where there is none; a JSON schema has `items`.
const METHODS: [&str; 3] = ["items", "keys", "values"];
/// These bind less tightly than `+`.
const AROUND_A_SUM: [&str; 15] = [
    ",", ":", "=", "==", "!=", "<", ">", "<=", ">=", "if", "else", "and", "or", "not", "in",
];

/// minijinja refuses a deeper expression.
const MOST_BRACKETS: usize = 200;

static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\\(?:U(\w{8})|.)").expect("the pattern is a constant"));

struct Edits<'a> {
    source: &'a str,
    list: Vec<(Range<usize>, String)>,
}

pub fn for_minijinja(source: &str, tags: &[Tag]) -> String {
    let mut edits = Edits {
        source,
        list: Vec::new(),
    };
    let namespaces = tags.iter().filter_map(|tag| match tag.words[..] {
        ["set", name, "=", "namespace", ..] => Some(name),
        _ => None,
    });
    let namespaces = BTreeSet::from_iter(namespaces);
    let mut pairs = tags.iter().flat_map(|tag| tag.words.windows(2));
    let has_markup = pairs.any(|pair| matches!(pair, ["|", "safe" | "e" | "escape"]));
    for tag in tags {
        let words = &tag.words[..];
        let looped = tag.loop_source();
        if let Some(first) = looped.first() {
            edits.before(first, "(");
        }
        match words {
            // It only marks text for training, and gives it a scope of its own.
            [word @ ("generation" | "endgeneration")] if tag.is_statement => {
                edits.replace(word, word, word.replace("generation", "with"));
            }
            [_, rest @ ..] if has_markup => edits.sums(if tag.is_statement { rest } else { words }),
            _ => {}
        }
        edits.methods(words, &namespaces);
        words.iter().for_each(|word| edits.escapes(word));
        if let Some(last) = looped.last() {
            edits.after(last, ")|python_iterable");
        }
    }
    edits.defaults(tags);
    edits.applied()
}

impl Edits<'_> {
    /// Every word is a slice of the source.
    fn place(&self, word: &str) -> Range<usize> {
        let start = word.as_ptr().addr() - self.source.as_ptr().addr();
        start..start + word.len()
    }

    fn replace(&mut self, first: &str, last: &str, text: String) {
        let range = self.place(first).start..self.place(last).end;
        self.list.push((range, text));
    }

    fn before(&mut self, word: &str, text: &str) {
        self.replace(&word[..0], &word[..0], text.to_owned());
    }

    fn after(&mut self, word: &str, text: &str) {
        self.before(&word[word.len()..], text);
    }

    fn methods(&mut self, words: &[&str], namespaces: &BTreeSet<&str>) {
        let is_operand = |word: &str| {
            !AROUND_A_SUM.contains(&word)
                && !namespaces.contains(word)
                && word.ends_with(|c: char| c.is_alphanumeric() || "_])}".contains(c))
        };
        for start in 0..words.len() {
            match words[start..] {
                [_, ".", _, "(", ..] | [_, "[", _, "]", "(", ..] => {}
                [owner, dot @ ".", name, ..] if METHODS.contains(&name) && is_operand(owner) => {
                    self.replace(dot, name, format!(".python_attribute('{name}')"));
                }
                [owner, open @ "[", key, close @ "]", ..]
                    if key.starts_with(['\'', '"'])
                        && METHODS.contains(&key.trim_matches(['\'', '"']))
                        && is_operand(owner) =>
                {
                    self.replace(open, close, format!(".python_item({key})"));
                }
                _ => {}
            }
        }
    }

    /// A parameter that is given an undefined value does not take its default, so such a value is
    /// hidden on its way into the macro.
    fn defaults(&mut self, tags: &[Tag]) {
        let mut hidden = BTreeSet::new();
        for Argument {
            owner,
            parameter,
            value,
        } in tags::arguments(tags)
        {
            // A sum is never undefined, and has edits of its own at the same places.
            let is_a_lookup = !value.contains(&"+");
            if let ([name, "=", ..], [first, ..], [.., last]) = (parameter, value, value)
                && is_a_lookup
            {
                self.before(first, "python_hidden(");
                self.after(last, ")");
                hidden.insert((owner, *name));
            }
        }
        for tag in tags {
            if let (Some((owner, _)), [.., last]) = (tag.definition(), &tag.words[..]) {
                let own = hidden
                    .range((owner, "")..)
                    .take_while(|(of, _)| *of == owner);
                for (_, name) in own {
                    self.after(last, &format!(" %}}{{% set {name} = python_shown({name})"));
                }
            }
        }
    }

    /// Text that is added to what `|safe` gives is escaped as HTML, so each sum becomes a call.
    fn sums(&mut self, words: &[&str]) {
        // Where the stretch that may be a sum starts, within each open bracket.
        let mut starts = vec![0];
        for (place, word) in words.iter().chain([&")"]).enumerate() {
            let closes = [")", "]", "}"].contains(word);
            if ["(", "[", "{"].contains(word) {
                starts.push(place + 1);
                if starts.len() > MOST_BRACKETS {
                    return;
                }
            } else if (closes || AROUND_A_SUM.contains(word))
                && let Some(start) = starts.pop()
            {
                self.sum(&words[start..place]);
                starts.extend((!closes).then_some(place + 1));
            }
        }
    }

    fn sum(&mut self, words: &[&str]) {
        let terms = tags::split(words, "+");
        let is_other = |word| tags::split(words, word).len() > 1;
        let is_cut_number = |last: &&str| last.starts_with(char::is_numeric) && last.ends_with('e');
        if terms.len() < 2
            || ["-", "is", "recursive"].into_iter().any(is_other)
            || terms
                .iter()
                .any(|term| term.last().is_none_or(is_cut_number))
        {
            return;
        }
        self.before(words[0], "python_sum(");
        let mut place = 0;
        for term in &terms[..terms.len() - 1] {
            let plus = words[place + term.len()];
            self.replace(plus, plus, ",".to_owned());
            place += term.len() + 1;
        }
        self.after(words[words.len() - 1], ")");
    }

    /// Python knows `\U`, and keeps the backslash of `\/`.
    fn escapes(&mut self, word: &str) {
        let text = ESCAPE.replace_all(word, |escape: &Captures| {
            let code = escape
                .get(1)
                .and_then(|hex| u32::from_str_radix(hex.as_str(), 16).ok());
            match code.and_then(char::from_u32) {
                Some(character) if !character.is_ascii() => character.to_string(),
                _ => escape[0].replace('/', "\\/"),
            }
        });
        if text != word {
            self.replace(word, word, text.into_owned());
        }
    }

    fn applied(mut self) -> String {
        self.list.sort_by_key(|(range, _)| (range.start, range.end));
        let mut text = String::new();
        let mut copied = 0;
        for (range, new) in self.list {
            text += &self.source[copied..range.start.max(copied)];
            text += &new;
            copied = range.end.max(copied);
        }
        text + &self.source[copied..]
    }
}

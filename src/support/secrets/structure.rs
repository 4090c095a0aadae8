//! Finds secrets by their key path in JSON, in a Python dictionary, in TOML and in a list of
//! arguments. A JSON or TOML parser will not do: text that it refuses is quoted in errors, and
//! needs this most.

use std::ops::Range;

use super::purpose::{KeyPath, Purpose, is_generated};
use super::text::{self, Kind};

/// JSON in a string in a comment is three.
const MOST_LAYERS: usize = 4;

type Spans = Vec<Range<usize>>;

/// Follows a list of arguments, in which a value belongs to the flag before it.
#[derive(Clone, Copy, Default)]
pub struct Arguments {
    flag: Option<KeyPath>,
}

impl Arguments {
    pub fn next(&mut self, word: &str) -> Spans {
        self.item(KeyPath::default(), word, 0)
    }

    /// The flag that `word` is, without any value that is joined to it.
    pub fn flag_in<'a>(&self, word: &'a str) -> Option<&'a str> {
        let name = word.split(['=', ' ']).next()?;
        let letters = name.strip_prefix('-')?.trim_start_matches('-');
        // A key may begin with a dash, but a short flag has at most three letters.
        let is_short = letters.split('.').next()?.len() <= 3;
        let wants_a_key = self.flag.is_some_and(|f| f.purpose >= Purpose::Likely);
        (letters.starts_with(char::is_alphabetic)
            && (name.starts_with("--") || is_short || !wants_a_key))
            .then_some(name)
    }

    fn item(&mut self, list: KeyPath, word: &str, layer: usize) -> Spans {
        let Some(name) = self
            .flag_in(word)
            .filter(|_| list.purpose < Purpose::Likely)
        else {
            return in_value(self.flag.unwrap_or(list), word, layer);
        };
        let path = KeyPath::of(name);
        let start = name.len() + 1;
        self.flag = Some(path).filter(|_| !word[name.len()..].starts_with('='));
        let value = word.get(start..).unwrap_or_default();
        shifted(in_value(path, value, layer), start)
    }
}

pub fn in_value(path: KeyPath, value: &str, layer: usize) -> Spans {
    let is_structure = value.trim_start().starts_with(['{', '[']) && layer < MOST_LAYERS;
    if is_structure && path.purpose != Purpose::Secret {
        in_document(path, value, layer + 1)
    } else if path.hides(value) {
        Vec::from_iter(Some(0..value.len()))
    } else {
        text::find(value, Kind::Value)
    }
}

pub fn in_document(path: KeyPath, text: &str, layer: usize) -> Spans {
    let mut reader = Reader {
        text,
        at: 0,
        layer,
        open: vec![Level::new(path, false)],
        found: text::by_shape(text),
    };
    while let Some(character) = text[reader.at..].chars().next() {
        reader.read(character);
    }
    reader.found
}

fn shifted(spans: Spans, by: usize) -> Spans {
    let spans = spans.into_iter();
    spans.map(|span| span.start + by..span.end + by).collect()
}

/// A table or a list that is not closed yet.
struct Level {
    path: KeyPath,
    is_list: bool,
    arguments: Arguments,
    /// The key whose value comes next.
    key: Option<KeyPath>,
    /// Whether a colon or an equals sign has followed that key.
    has_sign: bool,
}

impl Level {
    fn new(path: KeyPath, is_list: bool) -> Self {
        Self {
            path,
            is_list,
            arguments: Arguments::default(),
            key: None,
            has_sign: false,
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    layer: usize,
    open: Vec<Level>,
    found: Spans,
}

/// A string without its quotes and escapes.
#[derive(Default)]
struct Scalar {
    text: String,
    /// Where each of its bytes came from, and then where it ends.
    places: Vec<usize>,
}

impl Scalar {
    fn push(&mut self, character: char, place: usize) {
        self.text.push(character);
        self.places.resize(self.text.len(), place);
    }
}

impl Reader<'_> {
    fn level(&mut self) -> &mut Level {
        self.open.last_mut().expect("the outermost is never closed")
    }

    fn read(&mut self, character: char) {
        let is_outermost = self.open.len() == 1;
        let level = self.level();
        match character {
            '{' | '[' => {
                let path = level.key.take().unwrap_or(level.path);
                self.open.push(Level::new(path, character == '['));
            }
            '}' | ']' if !is_outermost => drop(self.open.pop()),
            ':' | '=' if level.key.is_some() && !level.has_sign => level.has_sign = true,
            ',' | '}' | ']' => level.key = None,
            '\n' if is_outermost => level.key = None,
            '#' if !(level.key.is_some() && level.has_sign) => return self.comment(),
            '"' | '\'' => {
                let string = self.string(character);
                return self.scalar(string, true);
            }
            space if space.is_whitespace() => {}
            _ => {
                let word = self.word();
                return self.scalar(word, false);
            }
        }
        self.at += character.len_utf8();
    }

    /// It may be a setting or some arguments that were switched off.
    fn comment(&mut self) {
        let start = self.at + 1;
        let line = self.text[start..].split('\n').next().unwrap_or_default();
        self.at = start + line.len();
        let mut found = text::find(line, Kind::Prose);
        if self.layer < MOST_LAYERS {
            let opening = if self.level().is_list { "[" } else { " " };
            let layer = self.layer + 1;
            let inside = in_document(KeyPath::default(), &format!("{opening}{line}"), layer);
            found.extend(inside.into_iter().map(|span| span.start - 1..span.end - 1));
        }
        self.found.extend(shifted(found, start));
    }

    /// One that lacks its closing quote ends with its line.
    fn string(&mut self, quote: char) -> Scalar {
        let three = quote.to_string().repeat(3);
        let is_long = self.text[self.at..].starts_with(&three);
        let closing = if is_long { &three } else { &three[..1] };
        let mut string = Scalar::default();
        let mut is_escaped = false;
        self.at += closing.len();
        while let Some(character) = self.text[self.at..].chars().next() {
            let is_closed = !is_escaped && self.text[self.at..].starts_with(closing);
            if is_closed || (character == '\n' && !is_long) {
                string.places.push(self.at);
                self.at += if is_closed { closing.len() } else { 0 };
                return string;
            }
            match (is_escaped, character) {
                // In TOML, a backslash between single quotes is itself.
                (false, '\\') if quote == '"' || self.layer > 0 => {}
                (true, 'n') => string.push('\n', self.at - 1),
                _ => string.push(character, self.at - usize::from(is_escaped)),
            }
            is_escaped = !is_escaped && character == '\\' && (quote == '"' || self.layer > 0);
            self.at += character.len_utf8();
        }
        string.places.push(self.at);
        string
    }

    /// A key, a number, or a value that lacks its quotes.
    fn word(&mut self) -> Scalar {
        let is_outermost = self.open.len() == 1;
        let level = self.level();
        let ends = match (level.is_list, level.key.is_some()) {
            (false, false) => ",}]\n{[:= \t\"'",
            (false, true) if is_outermost => "\n",
            (false, true) => ",}]\n",
            (true, _) if self.text[self.at..].starts_with('-') => ",}]\n#\"'",
            (true, _) => ",}]\n#\"'={",
        };
        let rest = &self.text[self.at..];
        let first = rest.chars().next().map_or(0, char::len_utf8);
        let end = rest[first..].find(|c| ends.contains(c));
        let mut word = Scalar::default();
        for character in rest[..end.map_or(rest.len(), |end| first + end)]
            .trim_end()
            .chars()
        {
            word.push(character, self.at);
            self.at += character.len_utf8();
        }
        word.places.push(self.at);
        word
    }

    fn scalar(&mut self, Scalar { text, places }: Scalar, is_quoted: bool) {
        let is_a_key = self.text[self.at..]
            .trim_start_matches(' ')
            .starts_with([':', '=']);
        let layer = self.layer + usize::from(!is_quoted);
        let level = self.level();
        let spans = match level.key.take() {
            Some(key) if level.has_sign || is_quoted || is_generated(&text) => {
                in_value(key, &text, layer)
            }
            // A list that lacks its closing bracket runs on into the keys after it.
            None if level.is_list && !is_a_key => level.arguments.item(level.path, &text, layer),
            Some(_) => text::find(&text, Kind::Value),
            None => {
                (level.key, level.has_sign) = (Some(level.path.join(&text)), false);
                text::find(&text, Kind::Value)
            }
        };
        let spans = spans.into_iter();
        self.found
            .extend(spans.map(|span| places[span.start]..places[span.end]));
    }
}

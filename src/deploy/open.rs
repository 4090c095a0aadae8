//! Values that are decided only when a script runs. Each is kept in its word as a name between
//! Unicode's noncharacters, which no shell or parser minds, so it survives a shell inside a shell.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::text::Text;

const VARIABLE: char = '\u{fdd0}';
const COMMAND: char = '\u{fdd1}';
const OPTIONAL: char = '\u{fdd2}';
const UNSET: char = '\u{fdd3}';
const END: char = '\u{fdd4}';
/// The variable that stands for the deployment file's folder.
const FOLDER: &str = "PWD";

static MARKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("([\u{fdd0}-\u{fdd3}])([^\u{fdd0}-\u{fdd4}]*)\u{fdd4}")
        .expect("the pattern is a constant")
});

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Variable,
    Command,
    Optional,
    Unset,
}

pub struct Mark<'a> {
    pub kind: Kind,
    pub name: &'a str,
    span: Range<usize>,
}

impl Mark<'_> {
    /// Where that is on the server is not known, but what it holds is.
    pub fn is_the_folder(&self) -> bool {
        self.kind == Kind::Variable && self.name == FOLDER
    }
}

fn mark(kind: char, name: &str) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "_-.@".contains(*c);
    let name: String = name.chars().filter(is_plain).collect();
    format!("{kind}{name}{END}")
}

/// One that is set, to a value that is not known.
pub fn variable(name: &str) -> String {
    mark(VARIABLE, name)
}

/// The output of a command.
pub fn command(name: &str) -> String {
    mark(COMMAND, name)
}

/// One that the script is written to do without, such as `"$@"` or `${EXTRA:-}`.
pub fn optional(name: &str) -> String {
    mark(OPTIONAL, name)
}

/// One that nothing in the files sets. A condition finds it empty, and a server finds it open.
pub fn unset(name: &str) -> String {
    mark(UNSET, name)
}

pub fn is_open(text: &str) -> bool {
    text.contains([VARIABLE, COMMAND, OPTIONAL, UNSET, END])
}

pub fn marks(text: &str) -> impl Iterator<Item = Mark<'_>> {
    MARKS.find_iter(text).map(|found| {
        let mut characters = found.as_str().chars();
        let kind = match characters.next() {
            Some(VARIABLE) => Kind::Variable,
            Some(OPTIONAL) => Kind::Optional,
            Some(UNSET) => Kind::Unset,
            _ => Kind::Command,
        };
        Mark {
            kind,
            name: characters.as_str().trim_end_matches(END),
            span: found.range(),
        }
    })
}

/// The one mark that is all of `text`.
pub fn whole(text: &str) -> Option<Mark<'_>> {
    marks(text)
        .next()
        .filter(|mark| mark.span.len() == text.len())
}

/// What stands between the marks.
pub fn known_parts(text: &str) -> impl Iterator<Item = &str> {
    MARKS.split(text)
}

/// With each mark for which `value` has a text replaced by it.
pub fn replaced(text: &Text, mut value: impl FnMut(Kind, &str) -> Option<String>) -> Text {
    let mut result = Text::default();
    let mut done = 0;
    for mark in marks(text) {
        if let Some(value) = value(mark.kind, mark.name) {
            result.push_slice(text, done..mark.span.start);
            result.push_str(&value);
            done = mark.span.end;
        }
    }
    result.push_slice(text, done..text.len());
    result
}

fn without(text: &str, kinds: &[Kind]) -> String {
    replaced(&text.into(), |kind, _| {
        kinds.contains(&kind).then(String::new)
    })
    .to_string()
}

/// As it is when nothing optional is given.
pub fn without_optional(text: &str) -> String {
    without(text, &[Kind::Optional])
}

/// As it is when nothing at all is given from outside.
pub fn if_absent(text: &str) -> String {
    without(text, &[Kind::Optional, Kind::Unset])
}

/// With each open value as a shell would spell it.
pub fn spelled(text: &str) -> String {
    let spell = |mark: &Captures| {
        let runs_on =
            text[mark.get_match().end()..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
        match &mark[2] {
            name if mark[1].starts_with(COMMAND) => format!("$({name})"),
            name if runs_on => format!("${{{name}}}"),
            name => format!("${name}"),
        }
    };
    MARKS.replace_all(text, spell).into_owned()
}

pub fn first(text: &str) -> Option<&str> {
    MARKS.find(text).map(|mark| mark.as_str())
}

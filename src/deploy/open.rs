//! Values that are decided only when a script runs. Each is kept in its word as a name between
//! Unicode's noncharacters, which no shell or parser minds, so it survives a shell inside a shell.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const VARIABLE: char = '\u{fdd0}';
const COMMAND: char = '\u{fdd1}';
const OPTIONAL: char = '\u{fdd2}';
const END: char = '\u{fdd3}';

static MARKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("([\u{fdd0}-\u{fdd2}])([^\u{fdd0}-\u{fdd3}]*)\u{fdd3}")
        .expect("the pattern is a constant")
});

fn mark(kind: char, name: &str) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "_-.@".contains(*c);
    let name: String = name.chars().filter(is_plain).collect();
    format!("{kind}{name}{END}")
}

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

pub fn is_open(text: &str) -> bool {
    text.contains([VARIABLE, COMMAND, OPTIONAL, END])
}

/// As it is when nothing optional is given.
pub fn without_optional(text: &str) -> String {
    let kept = |mark: &Captures| {
        if mark[1].starts_with(OPTIONAL) {
            String::new()
        } else {
            mark[0].to_owned()
        }
    };
    MARKS.replace_all(text, kept).into_owned()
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

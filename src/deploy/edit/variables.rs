//! Gives a process one more variable, or takes one away.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use regex::Regex;

use super::extent::{self, before, end_of_block, end_of_word, indentation, lead, pattern};
use super::item::{Item, Layout};
use super::quoting::{as_a_string, as_a_word, is_plain};
use super::splice::{Edit, Splice};
use crate::deploy::text::Text;
use crate::finding::{Document, Label};

/// How a variable is written where there is none to imitate: a word that the file must have, the
/// place, and the text. That goes at the group `at`, or else before the match.
const FIRST: [(&str, &str, &str); 9] = [
    (
        "",
        r"\b(?:docker|podman|nerdctl) run(?<at>) ",
        " -e NAME=WORD",
    ),
    ("", r"^ExecStart=", "Environment=\"NAME=VALUE\"\n"),
    ("FROM ", r"^(?:CMD|ENTRYPOINT) ", "ENV NAME=WORD\n"),
    (
        "",
        r"^ *env:\n(?<at>)(?<i> *)- ",
        "${i}- name: NAME\n${i}  value: \"VALUE\"\n",
    ),
    (
        "",
        r"^ *environment:\n(?<at>)(?<i> *)- ",
        "${i}- NAME=VALUE\n",
    ),
    (
        "",
        r"^ *environment:\n(?<at>)(?<i> *)\w",
        "${i}NAME: \"VALUE\"\n",
    ),
    (
        "apiVersion:",
        r"^(?<i> +)(?:command|args):",
        "${i}env:\n${i}  - name: NAME\n${i}    value: \"VALUE\"\n",
    ),
    (
        "services:",
        r"^(?<i> +)(?:command|entrypoint):",
        "${i}environment:\n${i}  NAME: \"VALUE\"\n",
    ),
    (
        "models:",
        r"^(?<i> +)cmd:",
        "${i}env:\n${i}  - \"NAME=VALUE\"\n",
    ),
];

/// The ways to read the setting of `name` whose value is `value`, the longest first.
fn settings(name: &str, value: &Text, command: &Label) -> Vec<Item> {
    let own = value.pieces().iter().map(|p| (&p.document, p.span().start));
    let mut items = Vec::new();
    for (document, near) in own.take(1).chain([(&command.document, command.span.start)]) {
        let text = &document.text;
        let is_set = |at: &usize| {
            let after = &text[at + name.len()..];
            !pattern!(r"[\w${]$").is_match(before(text, *at))
                && (pattern!(r#"^["']?[=:]"#).is_match(after) || is_after_its_key(text, *at))
                && !pattern!(r"^\w").is_match(after)
        };
        let places = text.match_indices(name).map(|(at, _)| at).filter(is_set);
        for at in nearest(places, |at| at.abs_diff(near)) {
            items.extend(settings_at(document, at..at + name.len()));
        }
    }
    items
}

fn nearest<T>(all: impl Iterator<Item = T>, distance: impl Fn(&T) -> usize) -> Vec<T> {
    let mut all = Vec::from_iter(all);
    all.sort_by_key(distance);
    all.truncate(3);
    all
}

/// As in Kubernetes' `name: NAME`.
fn is_after_its_key(text: &str, at: usize) -> bool {
    pattern!(r#"^ *- +\{? *name: *["']?$"#).is_match(before(text, at))
}

fn settings_at(document: &Arc<Document>, name: Range<usize>) -> Vec<Item> {
    let text = &document.text;
    let item = |span, layout| Item {
        document: Arc::clone(document),
        span,
        layout,
    };
    let start = name.start - extent::quote_before(text, name.start).len();
    let line = before(text, start);
    let is_in_a_list = lead(text, start).is_some_and(|lead| lead.contains('-'));
    if is_in_a_list || is_after_its_key(text, name.start) {
        let start = start - line.trim_start_matches([' ', '-']).len();
        let end = end_of_block(text, start, indentation(line).len());
        return vec![item(start..end, Layout::Lines)];
    }
    let is_a_key = pattern!(r#"^["']?:"#).is_match(&text[name.end..]);
    if matches!(extent::sign_before(text, start), Some('{' | '[' | ','))
        && lead(text, start).is_none()
    {
        return vec![item(
            start..end_of_word(text, start, ",\n"),
            Layout::Commas(" "),
        )];
    } else if is_a_key {
        return vec![item(
            start..end_of_block(text, start, line.len()),
            Layout::Lines,
        )];
    }
    let end = end_of_word(text, start, " \t\n;&|<>");
    let keyword =
        pattern!(r"(?:(?:-e|--env|\bexport|\bENV)[ \t]+|--env=|\bEnvironment=)$").find(line);
    let with_it = keyword.map(|keyword| start - keyword.len());
    let starts = with_it.into_iter().chain([start]);
    starts
        .map(|start| item(start..end, Layout::Spaces))
        .collect()
}

/// `setting`, which gives `name` its `value`, as it would be for another variable.
fn like(setting: &Item, (name, value): (&str, &Text), new: (&str, &str)) -> Vec<String> {
    let (text, whole) = (setting.text(), &setting.span);
    let [piece] = value.pieces() else {
        return Vec::new();
    };
    let span = piece.span();
    let is_inside = Arc::ptr_eq(&piece.document, &setting.document)
        && whole.contains(&span.start)
        && span.end <= whole.end;
    if !is_inside || text[whole.clone()].contains(['$', '#']) {
        return Vec::new();
    }
    let start = text[whole.start..span.start].replacen(name, new.0, 1);
    let end = &text[span.end..whole.end];
    let spellings = match start.chars().next_back() {
        Some(' ') => as_a_string(new.1, ""),
        Some('=') if end.is_empty() => as_a_word(new.1, ""),
        _ => vec![new.1.to_owned()],
    };
    Vec::from_iter(spellings.iter().map(|value| format!("{start}{value}{end}")))
}

/// `command` is where the process is started, and `environment` what it has now.
pub fn add(environment: &BTreeMap<String, Text>, command: &Label, new: (&str, &str)) -> Vec<Edit> {
    let distance = |(_, value): &(&String, &Text)| match value.pieces() {
        [own] if Arc::ptr_eq(&own.document, &command.document) => {
            own.span().start.abs_diff(command.span.start)
        }
        _ => usize::MAX,
    };
    let mut edits = Vec::new();
    for (name, value) in nearest(environment.iter(), distance) {
        for setting in settings(name, value, command) {
            let spellings = like(&setting, (name, value), new);
            edits.extend(spellings.iter().flat_map(|new| setting.append(new)));
        }
    }
    edits.extend(as_the_first(command, new).into_iter().map(|one| vec![one]));
    edits
}

fn as_the_first(command: &Label, (name, value): (&str, &str)) -> Vec<Splice> {
    let text = &command.document.text;
    let word = if is_plain(value) {
        value.to_owned()
    } else {
        format!("'{value}'")
    };
    let splice = |at: usize, template: &str| {
        let filled = pattern!("NAME|WORD|VALUE").replace_all(template, |key: &regex::Captures| {
            match &key[0] {
                "NAME" => name,
                "WORD" => &word,
                _ => value,
            }
        });
        Splice::new(&command.document, at..at, filled)
    };
    let mut splices = Vec::new();
    for (_, place, template) in FIRST.iter().filter(|(word, ..)| text.contains(word)) {
        let place = Regex::new(&format!("(?m){place}")).expect("the pattern is a constant");
        let start = |found: &regex::Captures| found.name("at").unwrap_or(found.get_match()).start();
        let distance = |found: &regex::Captures| start(found).abs_diff(command.span.start);
        for found in nearest(place.captures_iter(text), distance) {
            let mut indented = String::new();
            found.expand(template, &mut indented);
            splices.push(splice(start(&found), &indented));
        }
    }
    // Only a shell takes a variable before a command, and a line in a file of data may have none.
    if pattern!(r"(?i)\.(?:ya?ml|json|toml)$").is_match(&command.document.title) {
        return splices;
    }
    let mut line = extent::line_start(text, command.span.start);
    while text[..line].ends_with("\\\n") {
        line = extent::line_start(text, line - 1);
    }
    splices.push(splice(
        line + indentation(&text[line..]).len(),
        "NAME=WORD ",
    ));
    splices
}

pub fn remove(name: &str, value: &Text, command: &Label) -> Vec<Edit> {
    let mut edits = Vec::new();
    for mut setting in settings(name, value, command) {
        let text = &setting.document.text;
        let (earlier, later) = (&text[..setting.span.start], &text[setting.span.end..]);
        let next_line = later.lines().nth(1).unwrap_or_default();
        let is_the_last =
            indentation(next_line).len() < indentation(before(text, earlier.len())).len();
        // A shell refuses a block with no command in it.
        if pattern!(r"(?:\b(?:then|else|do)|\{)\s+$").is_match(earlier)
            && pattern!(r"^[\s;]*(?:(?:fi|else|elif|done)\b|\})").is_match(later)
        {
            continue;
        }
        let holder = pattern!(r"\b(?:env|environment):\n *(?:- +)?$").find(earlier);
        if let Some(holder) = holder.filter(|_| is_the_last) {
            setting.span.start = holder.start();
        }
        edits.extend(setting.remove());
    }
    edits
}

//! A scan for people: one table of the servers, each finding once, and what to run next.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::{self, IsTerminal};
use std::path::Path;

use super::diagnostic::Diagnostic;
use super::section::Table;
use super::style::{has_colour, verdict_word};
use super::summary::Summary;
use crate::error::Error;
use crate::finding::{Code, Finding, Label, Severity, Verdict};
use crate::support::secrets;
use crate::support::text::{count, join, printable, some_of};
use crate::workflow::scan::{Judged, Scan, Server, UNREAD_HELP, path_of};

pub const NO_SERVER: &str = "no speculative server was found";

/// Of a cell, on a screen. A log keeps each name whole.
const MOST_CHARACTERS: usize = 44;

pub fn text(scan: &Scan) -> String {
    let mut parts = Vec::new();
    if !scan.servers.is_empty() {
        let mut table = table(scan);
        if io::stdout().is_terminal() {
            table.0.iter_mut().flatten().for_each(shorten);
        }
        parts.push(table.text());
    }
    if scan.is_audited {
        parts.extend(findings(scan));
        parts.extend(errors(scan));
    }
    parts.extend([remarks(scan), last_lines(scan)]);
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// The end of a path says most.
fn shorten(cell: &mut String) {
    let mut from_the_end = cell.char_indices().rev();
    if let Some((start, _)) = from_the_end.nth(MOST_CHARACTERS - 2)
        && from_the_end.nth(1).is_some()
    {
        cell.replace_range(..start, "…");
    }
}

pub fn table(scan: &Scan) -> Table {
    let row = |server: &Server| {
        let entry = &server.entry;
        let cell = |value: &Option<String>| value.clone().unwrap_or("-".to_owned());
        let engine = [Some(entry.engine.key()), entry.release.clone()];
        let tree = entry.tree.map(|tree| {
            let parts = [tree.steps, tree.topk, tree.draft_tokens];
            parts.map(|n| cell(&n.map(|n| n.to_string()))).join("/")
        });
        let verdict = server.verdict().map(|verdict| verdict.to_string());
        [
            format!("{}:{}", path_of(&server.at), entry.line),
            entry.name.clone().unwrap_or_default(),
            Vec::from_iter(engine.into_iter().flatten()).join(" "),
            cell(&entry.target),
            cell(&entry.draft),
            cell(&entry.method),
            if scan.is_audited {
                verdict.unwrap_or("error".to_owned())
            } else {
                cell(&tree)
            },
        ]
    };
    let last = if scan.is_audited { "verdict" } else { "tree" };
    let heading = ["file", "name", "engine", "target", "draft", "method", last];
    Table::new(heading, scan.servers.iter().map(row)).trimmed()
}

/// The first of the items that have one key, with the servers of them all, in the order first met.
fn grouped<'a, T, K: Eq + Hash>(
    items: impl Iterator<Item = (&'a Server, T)>,
    key: impl Fn(&T) -> K,
) -> Vec<(T, Vec<&'a str>)> {
    let mut places = HashMap::new();
    let mut groups: Vec<(T, Vec<&str>)> = Vec::new();
    for (server, item) in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        if place == groups.len() {
            groups.push((item, Vec::new()));
        }
        groups[place].1.push(&server.name);
    }
    groups
}

/// The weightiest first.
fn distinct_findings(scan: &Scan) -> Vec<(&Finding, Vec<&str>)> {
    let all = scan.servers.iter().flat_map(|server| {
        let own = server.judged.iter().flat_map(|j| &j.assessment.findings);
        own.map(move |finding| (server, finding))
    });
    let mut groups = grouped(all, |finding| {
        (
            finding.code.id(),
            finding.message.clone(),
            finding.help.clone(),
        )
    });
    groups.sort_by_key(|(finding, _)| finding.severity());
    groups
}

fn with_its_servers(scan: &Scan, diagnostic: &Diagnostic, servers: &[&str]) -> String {
    let text = diagnostic.render(has_colour(&io::stdout()));
    let whose = match servers {
        _ if scan.servers.len() == 1 => String::new(),
        [one] => format!("  in {one}\n"),
        _ => format!("  in {} servers: {}\n", servers.len(), some_of(servers)),
    };
    format!("{}\n{}", text.trim_end(), printable(&whose))
}

fn findings(scan: &Scan) -> Vec<String> {
    let groups = distinct_findings(scan);
    let weighty = groups
        .iter()
        .filter(|(f, _)| f.severity() != Severity::Note);
    let shown = |(finding, servers): &(&Finding, Vec<&str>)| {
        with_its_servers(scan, &Diagnostic::of_finding(finding), servers)
    };
    weighty.map(shown).collect()
}

fn errors(scan: &Scan) -> Vec<String> {
    let all = scan.servers.iter();
    let all = all.filter_map(|server| Some((server, server.judged.as_ref().err()?)));
    let groups = grouped(all, |error| error.message.clone()).into_iter();
    let shown = |(error, servers): (&Error, Vec<&str>)| {
        // No line of the user's is at fault.
        let mut error = error.clone();
        error.labels.clear();
        with_its_servers(scan, &Diagnostic::of_error(None, &error), &servers)
    };
    groups.map(shown).collect()
}

fn place(at: &Label) -> String {
    format!("{}:{}", path_of(at), at.position().0 + 1)
}

/// What takes a line each: notes, rules that could not run, and what could not be read.
fn remarks(scan: &Scan) -> String {
    let mut rows = Summary::default();
    let whose = |servers: &[&str]| match servers {
        [one] => (*one).to_owned(),
        _ => count(servers.len(), "server"),
    };
    for (finding, servers) in distinct_findings(scan) {
        let text = format!("{}: {}", whose(&servers), finding.message);
        if !scan.is_audited {
            rows.row("unresolved", text);
            rows.row("", &finding.help);
        } else if finding.severity() == Severity::Note {
            rows.row("note", format!("{text} [{}]", finding.code.id()));
        }
    }
    let skipped = scan.servers.iter().flat_map(|server| {
        let own = server.judged.iter().flat_map(|j| &j.assessment.skipped);
        own.map(move |rule| (server, format!("{}: {}", rule.rule, rule.reason)))
    });
    for (rule, servers) in grouped(skipped, String::clone) {
        rows.row("not run", format!("{}: {rule}", whose(&servers)));
    }
    for file in &scan.unread {
        let reason = secrets::redact(&file.reason);
        rows.row("unread", format!("{}: {reason}", place(&file.at)));
    }
    if !scan.unread.is_empty() {
        rows.row("", UNREAD_HELP);
    }
    rows.text()
}

fn last_lines(scan: &Scan) -> String {
    let with = |verdict| scan.servers.iter().filter(move |s| s.verdict() == verdict);
    let kinds: &[_] = if scan.is_audited {
        &[
            (Some(Verdict::Fail), "failed"),
            (None, "stopped by an error"),
            (Some(Verdict::Unproven), "unproven"),
            (Some(Verdict::Pass), "passed"),
        ]
    } else {
        &[(Some(Verdict::Unproven), "unresolved")]
    };
    let counts = kinds.iter().map(|(kind, word)| (with(*kind).count(), word));
    let counts = counts.filter(|(number, _)| *number > 0);
    let counts = join(counts.map(|(number, word)| format!("{number} {word}")));
    let mut line = match scan.servers.len() {
        0 => NO_SERVER.to_owned(),
        number if counts.is_empty() => count(number, "speculative server"),
        number => format!("{} ({counts})", count(number, "speculative server")),
    };
    if !scan.unread.is_empty() {
        line += &format!(
            ", and {} could not be read",
            count(scan.unread.len(), "file")
        );
    }
    // A pass must not stand for a run in which a server could not be judged.
    let is_whole = |verdict: &Verdict| *verdict == Verdict::Fail || !scan.is_stopped();
    let has_any = !scan.servers.is_empty() || !scan.unread.is_empty();
    if let Some(verdict) = scan.verdict().filter(is_whole)
        && scan.is_audited
        && has_any
    {
        line = format!("{}: {line}", verdict_word(verdict));
    }
    let next = next(scan).map(|next| printable(&format!("next: {next}\n")));
    format!("{line}\n{}", next.unwrap_or_default())
}

fn next(scan: &Scan) -> Option<String> {
    scan.servers.first()?;
    if !scan.is_audited {
        return Some("the same command without `--list` audits them".to_owned());
    }
    let findings = distinct_findings(scan);
    let mut codes = findings.iter().map(|(finding, _)| finding.code);
    if let Some(code) = codes
        .clone()
        .find(|code| code.severity() == Severity::Error)
    {
        return Some(format!(
            "fix the errors above, and scan again; `draftlock explain {}` says more of the first",
            code.id()
        ));
    }
    let is_open = codes.any(|code| code == Code::Unresolved);
    let settle =
        is_open.then(|| "settle what is open, as each help says, and scan again".to_owned());
    pinning(scan).or(settle)
}

fn pinning(scan: &Scan) -> Option<String> {
    let has_a_pair = |server: &&Server| {
        let is_settled = |own: &Judged| {
            let mut findings = own.assessment.findings.iter();
            own.deployment.is_some() && findings.all(|finding| finding.code != Code::Unresolved)
        };
        let is_read = server.judged.iter().any(is_settled);
        is_read && Path::new(path_of(&server.at)).is_file()
    };
    let server = scan.servers.iter().find(has_a_pair)?;
    let file = path_of(&server.at);
    let name = server.entry.name.as_deref();
    let pair = name.unwrap_or("NAME").replace('/', "-");
    let choice = name.into_iter().flat_map(|name| ["--name", name]);
    let words = ["draftlock", "init", &pair, "--from", file].into_iter();
    let command = shlex::try_join(words.chain(choice)).ok()?;
    let same = if scan.was_helped {
        ", with the same `--env` and `--mount`,"
    } else {
        ""
    };
    Some(format!(
        "`{command}`{same} pins a server in a pair file; `lock` then tests it, and `sync` writes \
         the commits back"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cell_that_is_too_long_loses_its_start() {
        let shortened = |length: usize| {
            let mut cell = "é".repeat(length);
            shorten(&mut cell);
            (cell.chars().count(), cell.starts_with('…'))
        };
        let most = MOST_CHARACTERS;
        assert_eq!(
            [most, most + 1].map(shortened),
            [(most, false), (most, true)]
        );
    }
}

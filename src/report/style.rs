//! Headings and findings for a terminal, in colour where it takes that.

use std::io::{self, IsTerminal};

use clap::builder::styling::{AnsiColor, Style};

use super::diagnostic::Diagnostic;
use crate::finding::{Finding, Severity, Verdict};
use crate::rules::Assessment;
use crate::support::progress;
use crate::support::text::printable;

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    !is_set("NO_COLOR") && (is_set("CLICOLOR_FORCE") || (stream.is_terminal() && !is_dumb))
}

pub fn titled(heading: &str, body: &str) -> String {
    format!("{}\n{body}", styled(heading, Style::new().bold()))
}

pub fn styled(text: &str, style: Style) -> String {
    if has_colour(&io::stdout()) {
        format!("{style}{}{style:#}", printable(text))
    } else {
        printable(text)
    }
}

pub fn verdict_word(verdict: Verdict) -> String {
    let colour = match verdict {
        Verdict::Pass => AnsiColor::Green,
        Verdict::Unproven => AnsiColor::Yellow,
        Verdict::Fail => AnsiColor::Red,
    };
    styled(&verdict.to_string(), colour.on_default().bold())
}

pub fn findings<'a>(
    findings: impl Iterator<Item = &'a Finding>,
    stream: &impl IsTerminal,
) -> String {
    let render = |finding| Diagnostic::of_finding(finding).render(has_colour(stream));
    let texts = findings.map(render);
    texts
        .map(|text| format!("{}\n\n", text.trim_end()))
        .collect()
}

/// Findings on stderr, for a command that gives no verdict.
pub fn caution(assessment: &Assessment) {
    let weighty = assessment
        .findings
        .iter()
        .filter(|f| f.severity() != Severity::Note);
    let text = findings(weighty, &io::stderr());
    if !text.is_empty() {
        progress::log(text.trim_end());
    }
}

//! Findings and errors as miette diagnostics.

use std::fmt::{self, Display};

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, SourceCode};

use super::excerpt::Excerpts;
use crate::error::Error;
use crate::finding::{Finding, Severity};
use crate::support::text::{printable, without_commands};

const WIDTH: usize = 100;

#[derive(Debug)]
pub struct Diagnostic {
    heading: Option<String>,
    severity: miette::Severity,
    message: String,
    help: Option<String>,
    excerpts: Excerpts,
}

impl Diagnostic {
    pub fn of_finding(finding: &Finding) -> Self {
        let severity = finding.severity();
        let code = finding.code.id();
        let (word, help) = match &finding.allowed {
            Some(reason) => (format!("allowed {severity}"), format!("accepted: {reason}")),
            None => (severity.to_string(), finding.help.clone()),
        };
        Self {
            heading: Some(format!("{word}[{code}]")),
            severity: match severity {
                _ if finding.allowed.is_some() => miette::Severity::Advice,
                Severity::Error => miette::Severity::Error,
                Severity::Unproven | Severity::Warning => miette::Severity::Warning,
                Severity::Note => miette::Severity::Advice,
            },
            message: finding.message.clone(),
            help: Some(help),
            excerpts: Excerpts::new(&finding.labels),
        }
    }

    pub fn of_error(pair: Option<&str>, error: &Error) -> Self {
        Self {
            heading: Some(
                pair.map_or_else(|| "error".to_owned(), |name| format!("error in {name}")),
            ),
            severity: miette::Severity::Error,
            message: error.message.clone(),
            help: error.help.clone(),
            excerpts: Excerpts::new(&error.labels),
        }
    }

    /// Lines are wrapped only for a person; a log is searched, and keeps each message whole.
    pub fn render(&self, colour: bool) -> String {
        let theme = if colour {
            GraphicalTheme::unicode()
        } else {
            GraphicalTheme::unicode_nocolor()
        };
        let handler = GraphicalReportHandler::new_themed(theme)
            .with_width(WIDTH)
            .with_wrap_lines(colour)
            .with_break_words(false)
            .with_links(false);
        let mut text = String::new();
        match handler.render_report(&mut text, self) {
            // miette leaves an empty line under the heading.
            Ok(()) => without_commands(&text.replacen("\n\n", "\n", 1)),
            Err(_) => format!("{self}\n"),
        }
    }
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.message))
    }
}

impl std::error::Error for Diagnostic {}

fn shown(text: &Option<String>) -> Option<Box<dyn Display>> {
    Some(Box::new(printable(text.as_ref()?)))
}

impl miette::Diagnostic for Diagnostic {
    fn code<'a>(&'a self) -> Option<Box<dyn Display + 'a>> {
        shown(&self.heading)
    }

    fn severity(&self) -> Option<miette::Severity> {
        Some(self.severity)
    }

    fn help<'a>(&'a self) -> Option<Box<dyn Display + 'a>> {
        shown(&self.help)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.excerpts)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.excerpts.labels()))
    }
}

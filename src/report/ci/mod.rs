//! The report in the forms that CI systems show. Each is made from the JSON report alone.

mod github;
mod junit;
mod markdown;
mod place;
mod sarif;

pub use github::github;
pub use junit::junit;
pub use markdown::markdown;
pub use sarif::sarif;

use super::json::{PairReport, Report};
use crate::finding::{FindingEntry, Severity};

/// How loudly a finding is shown.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Error,
    Warning,
    Note,
}

impl Level {
    /// Whatever keeps the pair from passing is an error.
    fn of(finding: &FindingEntry) -> Self {
        match finding.severity {
            _ if finding.allowed.is_some() => Self::Note,
            Severity::Error | Severity::Unproven => Self::Error,
            Severity::Warning => Self::Warning,
            Severity::Note => Self::Note,
        }
    }
}

pub(super) fn findings_of<'a>(
    report: &'a Report,
    pair: &'a PairReport,
) -> impl Iterator<Item = &'a FindingEntry> {
    let own = report
        .findings
        .iter()
        .filter(|finding| finding.pair == pair.name);
    own.map(|finding| &finding.item)
}

/// Each comparison with a record, with both figures.
fn comparisons(pair: &PairReport) -> impl Iterator<Item = String> {
    pair.comparisons.iter().map(super::trial::compared)
}

/// The message, and then the fix or the reason for which it is accepted.
fn in_words(finding: &FindingEntry) -> String {
    match &finding.allowed {
        Some(reason) => format!("{}\naccepted: {reason}", finding.message),
        None => format!("{}\nhelp: {}", finding.message, finding.help),
    }
}

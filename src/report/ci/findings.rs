//! What every CI format shows of a pair.

use crate::finding::{FindingEntry, Severity};
use crate::report::json::{PairReport, Report};
use crate::report::trial::compared;

/// How loudly a finding is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Error,
    Warning,
    Note,
}

impl Level {
    /// Whatever keeps the pair from passing is an error.
    pub fn of(finding: &FindingEntry) -> Self {
        match finding.severity {
            _ if finding.allowed.is_some() => Self::Note,
            Severity::Error | Severity::Unproven => Self::Error,
            Severity::Warning => Self::Warning,
            Severity::Note => Self::Note,
        }
    }
}

pub fn findings_of<'a>(
    report: &'a Report,
    pair: &'a PairReport,
) -> impl Iterator<Item = &'a FindingEntry> {
    let own = report.findings[pair.findings.clone()].iter();
    own.map(|finding| &finding.item)
}

/// Each comparison with a record, with both figures.
pub fn comparisons(pair: &PairReport) -> impl Iterator<Item = String> {
    pair.comparisons.iter().map(compared)
}

/// The message, and then the fix or the reason for which it is accepted.
pub fn in_words(finding: &FindingEntry) -> String {
    match &finding.allowed {
        Some(reason) => format!("{}\naccepted: {reason}", finding.message),
        None => format!("{}\nhelp: {}", finding.message, finding.help),
    }
}

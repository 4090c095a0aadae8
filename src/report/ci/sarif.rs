//! SARIF 2.1.0, in the shape that GitHub's code scanning reads.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::findings::{Level, comparisons, findings_of, in_words};
use super::place::Place;
use crate::finding::{Code, FindingEntry};
use crate::record::Tool;
use crate::report::json::{PairReport, Report};
use crate::support::digest::Digest;
use crate::support::text::json;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

#[derive(Serialize)]
struct Log {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    tool: Analyser,
    column_kind: &'static str,
    invocations: [Invocation; 1],
    results: Vec<Alert>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Analyser {
    Driver {
        name: String,
        version: String,
        rules: Vec<Rule>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    id: &'static str,
    short_description: Text,
    full_description: Text,
    help: Text,
}

#[derive(Serialize)]
struct Text {
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Invocation {
    execution_successful: bool,
    exit_code: u8,
    tool_execution_notifications: Vec<Notification>,
}

#[derive(Serialize)]
struct Notification {
    level: &'static str,
    message: Text,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Alert {
    rule_id: String,
    level: &'static str,
    message: Text,
    locations: [Location; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    partial_fingerprints: Option<Fingerprints>,
    /// Even when empty: either every result of a run has the key, or none may.
    suppressions: Vec<Suppression>,
}

/// GitHub reads no other key. This one stays the same when lines move.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Fingerprints {
    primary_location_line_hash: String,
}

#[derive(Serialize)]
struct Suppression {
    kind: &'static str,
    justification: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Location {
    PhysicalLocation {
        artifact_location: Artifact,
        region: Region,
    },
}

#[derive(Serialize)]
struct Artifact {
    uri: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: usize,
    start_column: usize,
    end_line: usize,
    end_column: usize,
}

/// Code scanning opens an alert for a suppressed result too, and the action that uploads to it warns
/// of every fingerprint that is not its own.
pub fn sarif(report: &Report, for_code_scanning: bool) -> String {
    let mut results = Vec::new();
    let mut notifications = Vec::new();
    for pair in &report.pairs {
        let findings: Vec<&FindingEntry> = findings_of(report, pair).collect();
        for (index, finding) in findings.iter().enumerate() {
            let repeats = findings[..index]
                .iter()
                .filter(|f| f.code == finding.code)
                .count();
            let mut alert = alert(pair, finding, repeats);
            alert.partial_fingerprints.take_if(|_| for_code_scanning);
            results.extend((!for_code_scanning || finding.allowed.is_none()).then_some(alert));
        }
        notifications.extend(comparisons(pair).map(|comparison| Notification {
            level: "note",
            message: text(&format!("{}: {comparison}", pair.name)),
        }));
        notifications.extend(pair.skipped.iter().map(|skipped| Notification {
            level: "warning",
            message: text(&format!(
                "{}: {} was not run: {}",
                pair.name, skipped.rule, skipped.reason
            )),
        }));
    }
    notifications.extend(report.errors.iter().map(|error| Notification {
        level: "error",
        message: text(&format!(
            "{}: {}",
            error.pair.as_deref().unwrap_or("draftlock"),
            error.message
        )),
    }));
    let codes: BTreeSet<Code> = results
        .iter()
        .filter_map(|alert| Code::parse(&alert.rule_id))
        .collect();
    let Tool { name, version } = Tool::this();
    let run = Run {
        tool: Analyser::Driver {
            name,
            version,
            rules: codes.into_iter().map(rule).collect(),
        },
        column_kind: "unicodeCodePoints",
        invocations: [Invocation {
            execution_successful: report.errors.is_empty(),
            exit_code: report.exit_code,
            tool_execution_notifications: notifications,
        }],
        results,
    };
    let log = Log {
        schema: SCHEMA,
        version: "2.1.0",
        runs: [run],
    };
    json(&log)
}

fn rule(code: Code) -> Rule {
    let explanation = code.explanation();
    Rule {
        id: code.id(),
        short_description: text(code.id()),
        full_description: text(&explanation.harm),
        help: text(&format!(
            "{} For example: {}",
            explanation.fix, explanation.example
        )),
    }
}

fn alert(pair: &PairReport, finding: &FindingEntry, repeats: usize) -> Alert {
    let identity = Digest::sha256(format!("{}\n{}", pair.name, finding.code).as_bytes());
    // In a message, brackets make a link and braces a placeholder.
    let message = format!("{}: {}", pair.name, in_words(finding))
        .replace('[', "\\[")
        .replace(']', "\\]");
    let suppression = |reason: &String| Suppression {
        kind: "inSource",
        justification: reason.clone(),
    };
    Alert {
        rule_id: finding.code.clone(),
        level: match Level::of(finding) {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "note",
        },
        message: text(&message.replace('{', "{{").replace('}', "}}")),
        locations: [location(
            Place::of(pair.file.as_deref(), &finding.locations)
                .unwrap_or_else(|| Place::in_a_model(pair, finding.locations.first())),
        )],
        partial_fingerprints: Some(Fingerprints {
            primary_location_line_hash: format!("{:.16}:{}", identity.hex(), repeats + 1),
        }),
        suppressions: finding.allowed.iter().map(suppression).collect(),
    }
}

const ESCAPED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

fn location(place: Place) -> Location {
    Location::PhysicalLocation {
        artifact_location: Artifact {
            uri: utf8_percent_encode(&place.path, ESCAPED_IN_A_PATH).to_string(),
        },
        region: Region {
            start_line: place.line,
            start_column: place.column,
            end_line: place.line,
            end_column: place.end_column,
        },
    }
}

fn text(text: &str) -> Text {
    Text {
        text: text.to_owned(),
    }
}

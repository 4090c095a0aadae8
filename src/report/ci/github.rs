//! Workflow commands that GitHub Actions shows as annotations.

use super::findings::{Level, comparisons, findings_of, in_words};
use super::place::Place;
use crate::report::json::Report;
use crate::support::text::printable;

pub fn github(report: &Report) -> String {
    let mut annotations = Vec::new();
    for error in &report.errors {
        let title = error
            .pair
            .as_ref()
            .map_or("draftlock".to_owned(), |pair| format!("{pair}: not judged"));
        let help = error.help.as_ref().map(|help| format!("\nhelp: {help}"));
        let place = Place::of(error.file.as_deref(), &error.locations);
        annotations.push(annotation(
            Level::Error,
            place,
            &title,
            &(error.message.clone() + &help.unwrap_or_default()),
        ));
    }
    for pair in &report.pairs {
        let place = |locations| Place::of(pair.file.as_deref(), locations);
        for finding in findings_of(report, pair) {
            let title = format!("{}: {}[{}]", pair.name, finding.severity, finding.code);
            annotations.push(annotation(
                Level::of(finding),
                place(&finding.locations),
                &title,
                &in_words(finding),
            ));
        }
        let title = format!("{}: compared with its record", pair.name);
        annotations.extend(
            comparisons(pair).map(|text| annotation(Level::Note, place(&[]), &title, &text)),
        );
        for skipped in &pair.skipped {
            let title = format!("{}: {} was not run", pair.name, skipped.rule);
            annotations.push(annotation(
                Level::Warning,
                place(&[]),
                &title,
                &skipped.reason,
            ));
        }
    }
    // Only about ten are shown for a step, so the weightiest go first.
    annotations.sort_by_key(|(level, _)| *level as u8);
    let verdicts = report
        .pairs
        .iter()
        .filter_map(|pair| Some(format!("{}: {}\n", pair.verdict?, property(&pair.name))));
    annotations
        .into_iter()
        .map(|(_, line)| line)
        .chain(verdicts)
        .collect()
}

fn annotation(level: Level, place: Option<Place>, title: &str, message: &str) -> (Level, String) {
    let command = match level {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Note => "notice",
    };
    let place = place.map_or(String::new(), |place| {
        format!(
            "file={},line={},col={},",
            property(&place.path),
            place.line,
            place.column
        )
    });
    (
        level,
        format!(
            "::{command} {place}title={}::{}\n",
            property(title),
            data(message)
        ),
    )
}

/// With no line break left in it, no text can begin a command of its own.
fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

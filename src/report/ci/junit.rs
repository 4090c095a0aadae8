//! JUnit XML: a suite for each pair, with a case for its verdict and for each finding and skipped rule.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::findings::{Level, comparisons, findings_of, in_words};
use crate::finding::{Severity, Side, Verdict};
use crate::report::json::{PairReport, Report};
use crate::support::text::printable;

pub fn junit(report: &Report) -> String {
    let mut document = quick_junit::Report::new(format!("draftlock {}", report.command));
    document.add_test_suites(report.pairs.iter().map(|pair| suite(report, pair)));
    for error in &report.errors {
        let name = error.pair.as_deref().unwrap_or("draftlock");
        let status = unsuccessful(
            NonSuccessKind::Error,
            "not-judged",
            &error.message,
            error.help.as_deref().unwrap_or_default(),
        );
        let mut suite = TestSuite::new(clean(name));
        suite.add_test_case(case(name, "verdict", status));
        document.add_test_suite(suite);
    }
    document
        .to_string()
        .expect("writing to a string cannot fail")
}

fn suite(report: &Report, pair: &PairReport) -> TestSuite {
    let case = |name: &str, status| case(&pair.name, name, status);
    let mut suite = TestSuite::new(clean(&pair.name));
    // An unproven pair is an error and not a skip, which a dashboard would show as green.
    let mut verdict = case(
        "verdict",
        match pair.verdict {
            Some(Verdict::Pass) | None => TestCaseStatus::success(),
            Some(Verdict::Fail) => unsuccessful(
                NonSuccessKind::Failure,
                "fail",
                "something is wrong with the pair",
                "",
            ),
            Some(Verdict::Unproven) => {
                unsuccessful(NonSuccessKind::Error, "unproven", "evidence is missing", "")
            }
        },
    );
    if !pair.comparisons.is_empty() {
        verdict.set_system_out(clean(&Vec::from_iter(comparisons(pair)).join("\n")));
    }
    suite.add_test_case(verdict);
    for finding in findings_of(report, pair) {
        let mut words = in_words(finding);
        let places = finding.locations.iter();
        for place in places.filter(|place| place.side == Side::Deployment) {
            words += &format!("\nat {}:{}", place.file, place.line.unwrap_or(1));
        }
        let with = |kind| unsuccessful(kind, &finding.code, &finding.message, &words);
        let mut case = case(
            &finding.code,
            match (Level::of(finding), finding.severity) {
                (Level::Error, Severity::Error) => with(NonSuccessKind::Failure),
                (Level::Error, _) => with(NonSuccessKind::Error),
                _ => TestCaseStatus::success(),
            },
        );
        case.set_system_out(clean(&format!("{}: {words}", finding.severity)));
        suite.add_test_case(case);
    }
    for skipped in &pair.skipped {
        let mut status = TestCaseStatus::skipped();
        status.set_message(clean(&skipped.reason));
        suite.add_test_case(case(&skipped.rule, status));
    }
    suite
}

fn case(pair: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(name, status);
    case.set_classname(clean(pair));
    case
}

fn unsuccessful(kind: NonSuccessKind, code: &str, message: &str, body: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status
        .set_type(code)
        .set_message(clean(message))
        .set_description(clean(body));
    status
}

/// XML has no way to write these two.
fn clean(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "?")
}

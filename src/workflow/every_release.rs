//! One pair on every known release of its engine.

use schemars::JsonSchema;
use serde::Serialize;

use crate::audit::Audit;
use crate::engine::{Release, Tables, Version};
use crate::error::Result;
use crate::finding::{Finding, ReleaseSpan, Severity, Verdict};
use crate::outcome::Outcome;
use crate::rules::Held;

pub struct EveryRelease {
    /// The newest release's settings, every release's findings, and the worst verdict.
    pub outcome: Outcome,
    /// Oldest first.
    pub spans: Vec<JudgedSpan>,
}

/// Releases that follow each other, and on which the pair has one verdict for the same reasons.
#[derive(Serialize, JsonSchema)]
pub struct JudgedSpan {
    #[serde(flatten)]
    pub releases: ReleaseSpan,
    pub verdict: Verdict,
    /// The findings that keep it from passing, the root cause first.
    pub reasons: Vec<Reason>,
}

/// The `code` and `message` of an entry in `findings`.
#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub struct Reason {
    pub code: &'static str,
    pub message: String,
}

/// The facts are gathered once, and only the rules are run again.
pub fn check(
    mut audit: Audit,
    tables: &'static Tables,
    deny_warnings: bool,
) -> Result<EveryRelease> {
    let mut on = |version: Version| {
        if let Some(engine) = &mut audit.pair.intent.engine {
            engine.version = Some(version.to_string());
        }
        Outcome::evaluate(&audit, None, deny_warnings)
    };
    let (mut judged, mut verdicts) = (Vec::new(), Vec::new());
    for release in Release::newest(tables).every_known() {
        let outcome = on(release.version)?;
        verdicts.push((release.version, outcome.verdict));
        judged.push((release, outcome.assessment.findings));
    }
    let mut held = Held::gather(judged);
    held.sort_by_key(|own| (own.finding.severity(), own.finding.code));
    let findings = Vec::from_iter(held.iter().map(|own| own.with_its_releases(tables)));

    let stands = |finding: &Finding| {
        let least = if deny_warnings {
            Severity::Warning
        } else {
            Severity::Unproven
        };
        finding.allowed.is_none() && finding.severity() <= least
    };
    let reasons_on = |version: Version| {
        let both = held.iter().zip(&findings);
        let standing = both.filter(|(held, finding)| held.is_on(version) && stands(finding));
        Vec::from_iter(standing.map(|(_, finding)| Reason {
            code: finding.code.id(),
            message: finding.message.clone(),
        }))
    };
    let spans = spans(&verdicts, reasons_on);

    let mut outcome = on(tables.newest())?;
    outcome.assessment.findings = findings;
    let worst = outcome.assessment.verdict(deny_warnings);
    outcome.verdict = spans.iter().map(|span| span.verdict).fold(worst, Ord::min);
    Ok(EveryRelease { outcome, spans })
}

fn spans(
    verdicts: &[(Version, Verdict)],
    reasons_on: impl Fn(Version) -> Vec<Reason>,
) -> Vec<JudgedSpan> {
    let mut spans: Vec<JudgedSpan> = Vec::new();
    for &(version, verdict) in verdicts {
        let (last, reasons) = (version.to_string(), reasons_on(version));
        match spans.last_mut() {
            Some(span) if span.verdict == verdict && span.reasons == reasons => {
                span.releases.last = last;
            }
            _ => spans.push(JudgedSpan {
                releases: ReleaseSpan {
                    first: last.clone(),
                    last,
                },
                verdict,
                reasons,
            }),
        }
    }
    spans
}

//! Runs rules on one release.

use crate::engine::{Case, Models, Release};
use crate::finding::{Code, Finding, Severity};
use crate::rules::Subject;

/// What `rules` find on one release, beyond the `earlier` findings.
pub fn judge(
    subject: &Subject,
    models: Models,
    release: &Release,
    earlier: &[Finding],
    rules: fn(&mut Case),
) -> Vec<Finding> {
    let mut findings = earlier.to_vec();
    rules(&mut Case {
        samples: subject.samples,
        effective: &release.effective(models),
        release,
        flags: &release.flags,
        models,
        weights_fit: earlier.iter().all(|f| f.severity() != Severity::Error),
        findings: &mut findings,
    });
    findings.split_off(earlier.len())
}

/// What a finding says of `release`, so that it can be matched with what is said of another.
pub fn without_release(finding: &Finding, release: &Release) -> (Code, String) {
    (
        finding.code,
        finding.message.replace(&release.to_string(), ""),
    )
}

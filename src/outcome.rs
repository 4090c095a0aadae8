//! From the facts about a pair to its verdict: the rules, perhaps a trial, and the policy.

use crate::audit::{Audit, ResolvedPair};
use crate::error::Result;
use crate::finding::{Code, Finding, Verdict};
use crate::rules::policy::Policy;
use crate::rules::{self, Assessment};
use crate::support::text::join;
use crate::trial::{self, Comparison, Plan, Trial};

pub struct Outcome {
    pub deployment: ResolvedPair,
    pub assessment: Assessment,
    pub trial: Option<Trial>,
    /// With an earlier trial, where a record has one.
    pub comparisons: Vec<Comparison>,
    pub verdict: Verdict,
}

impl Outcome {
    /// With no plan nothing is run.
    pub fn evaluate(audit: &Audit, plan: Option<&Plan>, deny_warnings: bool) -> Result<Self> {
        Self::of(audit, audit.deployment(), plan, deny_warnings)
    }

    fn of(
        audit: &Audit,
        deployment: ResolvedPair,
        plan: Option<&Plan>,
        deny_warnings: bool,
    ) -> Result<Self> {
        let mut assessment = assess(audit)?;
        let unread = deployment
            .named_files
            .iter()
            .flatten()
            .filter(|named| named.files.is_empty());
        let label = audit.pair.label(&["engine"], "named here");
        assessment
            .findings
            .extend(unread.map(|n| n.not_covered("cannot be read here").at(label.clone())));
        let trial = match plan {
            Some(plan) => trial::run(audit, plan, &mut assessment)?,
            None => None,
        };
        let policy = Policy {
            deny_warnings,
            measured: trial.is_some(),
            gated: false,
        };
        Ok(Self {
            verdict: assessment.judge(&audit.pair, policy),
            deployment,
            comparisons: Vec::new(),
            assessment,
            trial,
        })
    }

    /// As `evaluate`, with every file listed for a record.
    pub fn evaluate_with_files(
        audit: &Audit,
        plan: Option<&Plan>,
        deny_warnings: bool,
    ) -> Result<Self> {
        // Hashed before the trial, so that weights saved during it are not recorded as tested.
        Self::of(audit, audit.deployment_with_files()?, plan, deny_warnings)
    }
}

/// Runs the rules. They take a config's taps for those of the weights, which a record may know better.
pub fn assess(audit: &Audit) -> Result<Assessment> {
    let mut assessment = rules::run(&audit.subject());
    let is_of_taps = |finding: &Finding| finding.code == Code::EngineTaps;
    let taps = audit.taps();
    if let Some(recorded) = audit
        .recorded
        .as_ref()
        .filter(|old| !old.taps.is_empty() && old.taps != taps)
        && assessment.findings.iter().any(is_of_taps)
        && recorded.has_the_weights_of(&audit.deployment_with_files()?)
    {
        for finding in assessment.findings.iter_mut().filter(|f| is_of_taps(f)) {
            finding.fixes.clear();
            finding.message = format!(
                "the draft's config now gives taps {}, which the engine will not use, and the same \
                 weights were recorded with taps {}",
                join(&taps),
                join(&recorded.taps)
            );
            finding.help =
                "undo the edit to the draft's config.json; the weights have not changed, \
                            so neither have the layers that they were trained on"
                    .to_owned();
        }
    }
    Ok(assessment)
}

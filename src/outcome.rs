//! From the facts about a pair to its verdict: the rules, perhaps a trial, and the policy.

use crate::audit::{Audit, Deployment};
use crate::error::Result;
use crate::finding::Verdict;
use crate::rules::policy::Policy;
use crate::rules::{self, Assessment};
use crate::trial::{self, Comparison, Plan, Trial};

pub struct Outcome {
    pub deployment: Deployment,
    pub assessment: Assessment,
    pub trial: Option<Trial>,
    /// With an earlier trial, where a record has one.
    pub comparisons: Vec<Comparison>,
    pub verdict: Verdict,
}

impl Outcome {
    /// With no plan nothing is run.
    pub fn reach(audit: &Audit, plan: Option<&Plan>, deny_warnings: bool) -> Result<Self> {
        let mut assessment = rules::run(&audit.subject());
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
            deployment: audit.deployment(),
            comparisons: Vec::new(),
            assessment,
            trial,
        })
    }

    /// As `reach`, with every file listed for a record.
    pub fn reach_with_files(
        audit: &Audit,
        plan: Option<&Plan>,
        deny_warnings: bool,
    ) -> Result<Self> {
        // Hashed before the trial, so that weights saved during it are not recorded as tested.
        let deployment = audit.deployment_with_files()?;
        Ok(Self {
            deployment,
            ..Self::reach(audit, plan, deny_warnings)?
        })
    }
}

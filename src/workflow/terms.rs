//! What `lock` and `upgrade` both ask of a pair before they record it.

use super::lapse;
use super::regression::Regression;
use crate::audit::{Audit, CheckpointCache};
use crate::error::Result;
use crate::outcome::Outcome;
use crate::record::artifacts::Artifacts;
use crate::record::{Ledger, Record};
use crate::trial::Plan;

pub struct Terms<'a> {
    pub reason: Option<&'a str>,
    pub accepts_a_drop: bool,
    pub keeps_prompts: bool,
    pub deny_warnings: bool,
    /// The codes that `reason` accepts for this very pair.
    pub allowed: &'a [String],
}

impl Terms<'_> {
    /// Tests the pair, and holds it to its history.
    pub(super) fn judge(
        &self,
        checkpoints: &CheckpointCache,
        ledger: &Ledger,
        audit: &Audit,
        plan: Option<&Plan>,
    ) -> Result<Outcome> {
        let mut outcome = Outcome::evaluate_with_files(audit, plan, self.deny_warnings)?;
        let history = &ledger.history;
        let lapsed = lapse::waivers(history, &audit.pair, &outcome, self.allowed);
        outcome.assessment.findings.extend(lapsed);
        match plan {
            Some(plan) => {
                let accepted = self.reason.filter(|_| self.accepts_a_drop);
                Regression {
                    checkpoints,
                    ledger,
                    audit,
                    plan,
                    accepted,
                }
                .judge(&mut outcome)?;
            }
            None => outcome
                .assessment
                .findings
                .extend(lapse::untried(history, &outcome.deployment)),
        }
        outcome.verdict = outcome.assessment.verdict(self.deny_warnings);
        Ok(outcome)
    }

    /// The record of a pair that passed, with its artifacts saved.
    pub(super) fn record(
        &self,
        action: &str,
        ledger: &Ledger,
        audit: &Audit,
        plan: Option<&Plan>,
        outcome: &Outcome,
    ) -> Result<Record> {
        let mut record = Record::new(action, &audit.pair, outcome).because(self.reason);
        let prompts = plan.map(|plan| &plan.prompts).filter(|prompts| {
            let were_kept = |old: &Record| old.kept_prompts() == Some(&prompts.digest());
            self.keeps_prompts
                || ledger
                    .history
                    .last_with(|old| old.trial.is_some())
                    .is_some_and(were_kept)
        });
        let pair_folder = &ledger.folder;
        Artifacts { pair_folder }.save_for(&mut record, audit, prompts)?;
        Ok(record)
    }
}

//! Records a pair as its pair file has it, and warns of what an upgrade would have refused.

use crate::audit::Audit;
use crate::error::Result;
use crate::finding::{Code, Finding, Verdict};
use crate::outcome::Outcome;
use crate::record::artifacts::Artifacts;
use crate::record::{History, Ledger, Locked, Record};
use crate::trial::{Plan, Trial};

/// The record is absent unless the pair passed.
pub fn lock(
    ledger: &mut Ledger,
    audit: &Audit,
    plan: Option<&Plan>,
    deny_warnings: bool,
    reason: Option<&str>,
) -> Result<(Outcome, Option<Locked>)> {
    let mut outcome = Outcome::reach_with_files(audit, plan, deny_warnings)?;
    compare(&ledger.history, audit, &mut outcome);
    outcome.verdict = outcome.assessment.verdict(deny_warnings);
    if outcome.verdict != Verdict::Pass {
        return Ok((outcome, None));
    }

    let mut record = Record::new("lock", &audit.pair, &outcome).because(reason);
    Artifacts {
        pair_folder: &ledger.folder,
    }
    .save_for(&mut record, audit, plan)?;
    let locked = match ledger.history.newest() {
        Some(newest) if newest.record.covers(&record) => ledger.unchanged()?,
        _ => ledger.commit(record, None)?,
    };
    Ok((outcome, Some(locked)))
}

fn compare(history: &History, audit: &Audit, outcome: &mut Outcome) {
    let findings = &mut outcome.assessment.findings;
    if let Some(measured) = history.last_with(|record| record.trial.is_some()) {
        outcome.comparisons = measured.compare(outcome.trial.as_ref());
        let is_a_probe = |trial: &Option<Trial>| trial.as_ref().is_some_and(|t| t.probe.is_some());
        if is_a_probe(&outcome.trial)
            && !is_a_probe(&measured.trial)
            && measured.deployment != outcome.deployment
        {
            let message = format!(
                "record {} is of generation, and this probe cannot show whether the pair got worse",
                measured.number
            );
            let help = "`upgrade` compares them, on a machine that holds the target";
            findings.push(Finding::new(Code::LowerBaseline, message, help));
        }
        if let (Some(before), Some(after)) = (&measured.trial, &outcome.trial)
            && before.is_live() != after.is_live()
            && measured.deployment != outcome.deployment
        {
            let message = format!(
                "record {} was measured on {}, and a trial on {} cannot show whether the pair got worse",
                measured.number,
                before.place(),
                after.place()
            );
            let help = "`upgrade` compares them, where the record's trial ran";
            findings.push(Finding::new(Code::LowerBaseline, message, help));
        }
        if measured.deployment.tree.map(|tree| tree.effective) == Some(audit.effective_tree()) {
            let help = "`lock` makes this the figure that later runs are held to; `upgrade` would \
                        refuse it, and `restore` goes back";
            let drops = outcome
                .comparisons
                .iter()
                .filter_map(|c| c.as_finding(help));
            findings.extend(drops.map(|drop| Finding {
                code: Code::LowerBaseline,
                ..drop
            }));
        }
    }
    if let Some(old) = history.last_with(|record| record.deployment.draft.is_some())
        && old.had_this_evidence_for_other_weights(&audit.pair, &outcome.deployment)
    {
        let message = format!(
            "`[evidence]` was given for the weights of record {}, which have changed",
            old.number
        );
        let help = "check that the statement covers the new weights, or remove it";
        let label = audit.pair.label(&["evidence", "url"], "as it was");
        findings.push(Finding::new(Code::OldEvidence, message, help).at(label));
    }
}

//! Records a pair as its pair file has it, on the same terms as an upgrade.

use super::deployment::with_those_behind;
use super::terms::Terms;
use super::{inputs, lapse};
use crate::audit::CheckpointCache;
use crate::error::Result;
use crate::finding::Verdict;
use crate::outcome::Outcome;
use crate::pair::Pair;
use crate::record::{Ledger, Locked};
use crate::trial::Plan;

/// The record is absent unless the pair passed.
pub fn lock(
    checkpoints: &CheckpointCache,
    ledger: &mut Ledger,
    pair: Pair,
    plan: Option<&Plan>,
    terms: &Terms,
) -> Result<(Outcome, Option<Locked>)> {
    let audit = inputs::audit(checkpoints, pair, ledger.history.newest())?;
    let mut outcome = terms.judge(checkpoints, ledger, &audit, plan)?;
    let lapsed = lapse::old_evidence(&ledger.history, &audit.pair, &outcome.deployment);
    outcome
        .assessment
        .findings
        .extend(lapsed.into_iter().flatten());
    outcome.verdict = outcome.assessment.verdict(terms.deny_warnings);
    if outcome.verdict != Verdict::Pass {
        return Ok((outcome, None));
    }

    let record = terms.record("lock", ledger, &audit, plan, &outcome)?;
    let locked = match ledger.history.newest() {
        Some(newest) if newest.record.covers(&record) => ledger.unchanged()?,
        _ => ledger.commit(record, None)?,
    };
    Ok((outcome, Some(with_those_behind(&ledger.file, locked))))
}

//! Holds a pair that is about to be recorded to what its history has measured.

use crate::audit::{Audit, CheckpointCache, ResolvedPair};
use crate::error::Result;
use crate::finding::{Code, Finding};
use crate::outcome::Outcome;
use crate::pair::{TreeShape, TreeTable};
use crate::record::artifacts::Artifacts;
use crate::record::{Ledger, Record};
use crate::rules::Assessment;
use crate::support::secrets;
use crate::trial::{self, Comparison, Plan, Trial};

const ACCEPT: &str = "if the new pair is still the one to serve, add --accept-drop and --reason";

pub struct Regression<'a> {
    pub checkpoints: &'a CheckpointCache<'a>,
    pub ledger: &'a Ledger,
    pub audit: &'a Audit,
    pub plan: &'a Plan,
    /// The operator's reason for accepting a drop.
    pub accepted: Option<&'a str>,
}

/// A record and its trial.
type Baseline<'a> = (&'a Record, &'a Trial);

impl Regression<'_> {
    /// Adds the comparisons to `outcome`, and a finding for each drop.
    pub fn judge(&self, outcome: &mut Outcome) -> Result<()> {
        let baselines = self.baselines();
        let (Some(&(latest, before)), Some(trial)) = (baselines.last(), &outcome.trial) else {
            return Ok(());
        };
        let deployment = &outcome.deployment;
        let is_live = before.is_live() || trial.is_live();
        let is_the_latest = |other: &ResolvedPair| other.drafts_as(&latest.deployment, is_live);
        let is_comparable = |(record, _): &Baseline| {
            tree_of(&record.deployment) == tree_of(deployment)
                && !record.compare(Some(trial)).is_empty()
        };
        let is_compared = baselines
            .iter()
            .any(|baseline| is_comparable(baseline) && is_the_latest(&baseline.0.deployment));
        let mut comparisons = compare(&baselines, tree_of(deployment), trial);
        let findings = &mut outcome.assessment.findings;

        if !is_compared && !is_the_latest(deployment) {
            let again = self.repeat(latest, before, trial)?;
            comparisons = again.map_or_else(Vec::new, |again| {
                compare(&baselines, tree_of(&latest.deployment), &again)
            });
            if comparisons.is_empty() {
                let why = if tree_of(&latest.deployment) == tree_of(deployment) {
                    Comparison::why_none(Some(before), trial)
                } else {
                    "the tree has changed too"
                };
                findings.push(self.uncompared(latest, before, why));
                if self.accepted.is_none() {
                    outcome.assessment.skip("comparison", why);
                }
                return Ok(());
            }
        }
        let drops = comparisons.iter().filter_map(|c| c.as_finding(ACCEPT));
        findings.extend(drops.map(|drop| Finding {
            allowed: self.accepted.map(secrets::redact),
            ..drop
        }));
        if comparisons.is_empty() {
            // Another tree has another acceptance length, whatever the draft is worth.
            comparisons = latest.compare(Some(trial));
            findings.extend(other_prompts(latest, before, trial));
        }
        outcome.comparisons = comparisons;
        Ok(())
    }

    /// The measured records, from the last at which the operator chose a lower figure or went back.
    fn baselines(&self) -> Vec<Baseline<'_>> {
        let records = self
            .ledger
            .history
            .records
            .iter()
            .map(|stored| &stored.record);
        let mut measured: Vec<Baseline> = records
            .filter_map(|r| Some((r, r.trial.as_ref()?)))
            .collect();
        let start = measured
            .iter()
            .rposition(|(r, _)| r.restores.is_some() || r.accepts_a_drop());
        measured.split_off(start.unwrap_or(0))
    }

    /// The new pair once more, with the record's tree, prompts and length, where that can be done.
    fn repeat(&self, record: &Record, before: &Trial, after: &Trial) -> Result<Option<Trial>> {
        let pair_folder = &self.ledger.folder;
        let prompts = Some(self.plan.prompts.clone())
            .filter(|own| own.digest() == before.prompt_set.digest)
            .or_else(|| Artifacts { pair_folder }.prompts(record));
        let can_run = !before.is_live()
            && !after.is_live()
            && (before.probe.is_some() || after.probe.is_none());
        let (Some(prompts), Some(tree), true) = (prompts, tree_of(&record.deployment), can_run)
        else {
            return Ok(None);
        };
        let mut pair = self.audit.pair.clone();
        pair.intent.tree = TreeTable::default().or(tree);
        let audit = Audit::gather_from(self.checkpoints, pair)?;
        if audit.effective_tree() != tree {
            return Ok(None);
        }
        let plan = Plan {
            prompts: prompts.for_a_record(),
            max_new_tokens: before.max_new_tokens,
            probe: before.probe.as_ref().map(|probe| probe.reason.clone()),
            diagnose: false,
            ..self.plan.clone()
        };
        trial::run(&audit, &plan, &mut Assessment::default())
    }

    fn uncompared(&self, record: &Record, before: &Trial, why: &str) -> Finding {
        let message = format!(
            "the pair has changed since record {} measured {}, and this trial cannot show whether it got worse: {why}",
            record.number,
            before.headline().unwrap_or_default()
        );
        let help = format!(
            "measure it as that record did, on {} with the prompts {} and {} new tokens; or, {ACCEPT}",
            before.place(),
            before.prompt_set.name,
            before.max_new_tokens
        );
        Finding {
            allowed: self.accepted.map(secrets::redact),
            ..Finding::new(Code::LowerBaseline, message, help)
        }
    }
}

/// With the newest baseline that can be paired with `trial`. If that shows no drop, with the best
/// one too, so that small drops cannot add up unseen.
fn compare(baselines: &[Baseline], tree: Option<TreeShape>, trial: &Trial) -> Vec<Comparison> {
    let alike = baselines
        .iter()
        .filter(|(record, _)| tree_of(&record.deployment) == tree);
    let mut all: Vec<Vec<Comparison>> = alike
        .map(|(record, _)| record.compare(Some(trial)))
        .collect();
    all.retain(|comparisons| !comparisons.is_empty());
    let mut newest = all.pop().unwrap_or_default();
    let best = all
        .into_iter()
        .max_by(|a, b| a[0].before.mean.total_cmp(&b[0].before.mean));
    if !newest.iter().any(Comparison::is_a_drop) {
        newest.extend(best.into_iter().flatten().filter(Comparison::is_a_drop));
    }
    newest
}

fn other_prompts(record: &Record, before: &Trial, after: &Trial) -> Option<Finding> {
    let inputs = |trial: &Trial| (trial.prompt_set.digest.clone(), trial.max_new_tokens);
    let words = |trial: &Trial| {
        let figure = trial.headline().unwrap_or_default();
        let prompts = &trial.prompt_set.name;
        format!(
            "{figure} on {prompts} with {} new tokens",
            trial.max_new_tokens
        )
    };
    (inputs(before) != inputs(after)).then(|| {
        let message = format!(
            "the models are those of record {}, which measured {}; the baseline becomes {}",
            record.number,
            words(before),
            words(after)
        );
        let help = "later changes are compared on the new prompts, so keep them";
        Finding::new(Code::HarmlessChange, message, help)
    })
}

fn tree_of(deployment: &ResolvedPair) -> Option<TreeShape> {
    deployment.tree.map(|tree| tree.effective)
}

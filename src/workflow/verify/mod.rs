//! The gate: the pair file, the repositories, the saved files and the newest record still agree.

mod agreement;
mod coverage;
mod modes;

use std::collections::HashSet;
use std::path::Path;

use super::deployment;
use super::inputs::{self, Repeat};
use crate::audit::{Audit, CheckpointCache};
use crate::deploy::Files;
use crate::engine::launch::Given;
use crate::error::{Error, Result};
use crate::finding::{Code, Finding, Verdict};
use crate::outcome::assess;
use crate::pair::Pair;
use crate::record::{Fault, History, Record, Stored, settings};
use crate::rules::Assessment;
use crate::rules::policy::Policy;
use crate::source::Hub;
use crate::support::threads;
use crate::trial::{self, Comparison, Trial};

/// Models that are kept open at once. Each holds its tokenizer and its list of tensors.
const MOST_OPEN_MODELS: usize = 64;

pub struct Gate<'a> {
    pub hub: &'a Hub,
    /// What the flags say of the things that deployment files leave open.
    pub given: &'a Given,
    pub files: Files,
    pub accepts_static: bool,
    pub deny_warnings: bool,
    /// Present if the pair is to be measured again.
    pub rerun: Option<Repeat<'a>>,
}

pub struct Verified {
    pub assessment: Assessment,
    pub verdict: Verdict,
    pub record: Option<Stored>,
    pub trial: Option<Trial>,
    pub comparisons: Vec<Comparison>,
}

impl Verified {
    /// For findings that belong to no pair.
    pub fn of(mut assessment: Assessment, deny_warnings: bool) -> Self {
        Self {
            verdict: assessment.verdict(deny_warnings),
            assessment,
            record: None,
            trial: None,
            comparisons: Vec::new(),
        }
    }
}

/// A pair after all that runs no model.
struct Examined {
    assessment: Assessment,
    record: Option<Stored>,
    /// What kept a part of it from being examined.
    error: Option<Error>,
}

impl Gate<'_> {
    /// One result for each of the pair files, in their order.
    pub fn verify_all(&self, pairs: &[(&Path, &Pair)]) -> Vec<Result<Verified>> {
        let hub = self.hub.confirming();
        let mut results = Vec::new();
        for batch in batches(pairs) {
            let checkpoints = CheckpointCache::new(&hub);
            let examine = |index: &usize| self.examine(&checkpoints, pairs[*index]);
            let examined = if hub.is_offline() {
                threads::map_on_cores(&batch, examine)
            } else {
                threads::map(&batch, examine)
            };
            // Trials go one at a time, since each takes every core.
            for (index, examined) in batch.into_iter().zip(examined) {
                results.push((
                    index,
                    examined.and_then(|found| self.conclude(&checkpoints, pairs[index].1, found)),
                ));
            }
        }
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn examine(
        &self,
        checkpoints: &CheckpointCache,
        (file, pair): (&Path, &Pair),
    ) -> Result<Examined> {
        let folder = &crate::pair::folder_of(file);
        let mut findings = agreement::unpinned(pair);
        findings.extend(agreement::placeholders(pair));
        let record = newest_record(folder)?
            .map_err(|fault| findings.push(*fault))
            .ok();
        let mut error = None;
        if let Some(stored) = &record {
            let stored =
                &coverage::at_the_pinned_commits(checkpoints, folder, pair, stored, &mut findings);
            let drift = agreement::of_pair_file(file, pair, stored);
            if drift.is_none() {
                findings.extend(settings::harmless_change(&stored.record, pair));
                findings.extend(coverage::of_named_files(folder, pair, &stored.record));
            }
            findings.extend(drift);
            findings.extend(coverage::of_an_older_format(
                checkpoints,
                folder,
                pair,
                &stored.record,
            ));
            findings.extend(agreement::of_saved_files(
                checkpoints,
                folder,
                pair,
                &stored.record,
            ));
            findings.extend(agreement::of_evidence(
                pair,
                &stored.record,
                self.accepts_static,
            ));
            error = agreement::of_models(checkpoints, folder, pair, &stored.record, &mut findings)
                .err();
        }

        let mut assessment = Assessment::default();
        let audited = || {
            let audit = inputs::audit(checkpoints, pair.clone(), record.as_ref())?;
            Ok((assess(&audit)?, audit))
        };
        match error.clone().map_or_else(audited, Err) {
            Ok((found, audit)) => {
                assessment = found;
                // The gate has its own, stricter word for this.
                assessment
                    .findings
                    .retain(|finding| finding.code != Code::Unpinned);
                let agrees = findings
                    .iter()
                    .all(|f| f.severity() != crate::finding::Severity::Error);
                if let Some(stored) = record.as_ref().filter(|_| agrees) {
                    findings.extend(agreement::of_effective_settings(
                        &audit.deployment(),
                        stored,
                    ));
                }
            }
            Err(cause) => {
                assessment.skip(
                    "audit",
                    crate::support::secrets::publishable(&cause.message),
                );
                error = Some(cause);
            }
        }
        assessment.findings.extend(findings);
        if let Some(Stored { record, .. }) = &record {
            let found = deployment::findings(pair, record, self.given, &self.files);
            assessment.findings.extend(found);
        }
        Ok(Examined {
            assessment,
            record,
            error,
        })
    }

    fn conclude(
        &self,
        checkpoints: &CheckpointCache,
        pair: &Pair,
        examined: Examined,
    ) -> Result<Verified> {
        let Examined {
            mut assessment,
            record,
            error,
        } = examined;
        let mut trial = None;
        let mut comparisons = Vec::new();
        let recorded = record
            .as_ref()
            .and_then(|stored| stored.record.trial.as_ref());
        let repeat = self
            .rerun
            .zip(record.as_ref())
            .filter(|_| error.is_none() && pair.speculates());
        match repeat {
            Some(_) if assessment.rules_out_a_trial(pair) => {
                assessment.skip("behaviour", "the gate failed, so nothing was run");
            }
            Some((plan, Stored { record, .. })) => {
                let audit = Audit::gather_from(checkpoints, pair.clone())?;
                trial = trial::run(&audit, &plan(pair, record)?, &mut assessment)?;
                comparisons = record.compare(trial.as_ref());
                let help = "the files are the recorded ones, so the runtime or the machine has \
                            changed; `lock --accept-drop --reason` records the new figure";
                assessment
                    .findings
                    .extend(comparisons.iter().filter_map(|c| c.as_finding(help)));
                if let Some(trial) = trial.as_ref().filter(|_| comparisons.is_empty()) {
                    assessment.skip("comparison", Comparison::why_none(recorded, trial));
                }
            }
            None => {}
        }
        if let Some(recorded) = recorded.filter(|_| trial.is_none() && pair.speculates()) {
            // The measurements stand, and today's rules judge them.
            assessment.findings.extend(trial::findings(recorded, pair));
            // What a server could not confirm is as open as it was, unless it has been asked again.
            let earlier = record.iter().filter(|_| self.rerun.is_none());
            assessment
                .findings
                .extend(earlier.flat_map(|stored| stored.record.server_findings()));
        }
        assessment
            .findings
            .retain(|finding| finding.code != Code::ModeNotRun);

        let policy = Policy {
            deny_warnings: self.deny_warnings,
            measured: recorded.is_some(),
            gated: record.is_some(),
        };
        match (assessment.judge(pair, policy), error) {
            // A fault that is known outranks a question that could not be asked.
            (verdict, Some(error)) if verdict != Verdict::Fail => Err(error),
            (verdict, _) => Ok(Verified {
                assessment,
                verdict,
                record,
                trial,
                comparisons,
            }),
        }
    }
}

/// A record, or why the pair has none to go by.
pub type Newest<T> = std::result::Result<T, Box<Finding>>;

fn newest_record(folder: &Path) -> Result<Newest<Stored>> {
    let none = || {
        let help = "`draftlock lock` tests the pair and writes the first";
        Finding::new(Code::NoRecord, "the pair has no record", help)
    };
    let newest = match History::read(folder) {
        Ok(mut history) => history.records.pop().ok_or_else(none),
        Err(Fault::Unreadable(error)) => return Err(error),
        Err(Fault::Broken { path, cause }) => Err(agreement::broken_chain(folder, &path, &cause)),
    };
    Ok(newest.map_err(Box::new))
}

/// The newest record, if the pair file says the same. It needs no network.
pub fn agreed_record(file: &Path, pair: &Pair) -> Result<Newest<Record>> {
    let agreed = |stored: Stored| match agreement::of_pair_file(file, pair, &stored) {
        Some(drift) => Err(Box::new(drift)),
        None => Ok(stored.record),
    };
    Ok(newest_record(&crate::pair::folder_of(file))?.and_then(agreed))
}

/// The pairs' indices, in groups that share their targets and open few enough models together.
fn batches(pairs: &[(&Path, &Pair)]) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..pairs.len()).collect();
    order.sort_by_cached_key(|index| pairs[*index].1.target.short_name());
    let mut batches = vec![Vec::new()];
    let mut open = HashSet::new();
    for index in order {
        if open.len() >= MOST_OPEN_MODELS {
            batches.push(Vec::new());
            open.clear();
        }
        let pair = pairs[index].1;
        open.extend([&pair.target].into_iter().chain(&pair.draft));
        batches.last_mut().expect("there is always one").push(index);
    }
    batches
}

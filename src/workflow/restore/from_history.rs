//! A restore of one of the pair's own records.

use super::conclude::{Restoration, Restore, not_confirmed};
use crate::audit::{NamedFile, named_files};
use crate::error::{Error, Result};
use crate::record::{Record, settings};

/// The keys of a pair file that say what is served.
const SERVED: [&str; 6] = ["method", "target", "draft", "engine", "tree", "disabled"];

impl Restore<'_> {
    /// Record `number`, or the previous good one.
    pub fn run(self, number: Option<usize>) -> Result<Restoration> {
        let history = &self.ledger.history;
        let newest = history.get(None)?;
        let was_cut_short = self.ledger.has_mended && newest.record.restores.is_some();
        let chosen = match number {
            Some(number) => history.get(Some(number))?,
            // Repeating a restore that was cut short must not go a step further.
            None if was_cut_short || !self.serves(&newest.record) => newest,
            None => match history.previous() {
                Some(previous) => previous,
                // The refusal then says which files have changed, and how to get them back.
                None if self.has_lost_files(&newest.record)? => newest,
                None => {
                    let message = format!(
                        "there is no earlier pair than that of record {}, but for any that a restore has abandoned",
                        newest.record.number
                    );
                    let help =
                        "`draftlock log` lists the records, and `--to N` brings back any of them";
                    return Err(Error::input(message).help(help));
                }
            },
        };
        let record = chosen.record.restored(false);

        let mut findings = Vec::new();
        for (side, model) in record.deployment.models() {
            let recorded = self.recorded_model(side, model);
            match recorded.fault()? {
                Some(fault) => findings.push(fault),
                None if self.checkpoints.hub.is_offline() && !recorded.is_at_hand() => {
                    findings.push(not_confirmed(
                        side,
                        model,
                        "draftlock is offline, and its weights are not cached",
                    ));
                }
                None => {}
            }
        }
        self.conclude(record, findings, None, |_| Ok(()))
    }

    fn has_lost_files(&self, record: &Record) -> Result<bool> {
        let faults = record
            .deployment
            .models()
            .map(|(side, model)| self.recorded_model(side, model).fault());
        Ok(faults
            .collect::<Result<Vec<_>>>()?
            .iter()
            .any(Option::is_some))
    }

    /// Whether the pair file still starts what `record` does.
    fn serves(&self, record: &Record) -> bool {
        let recorded = record.deployment.named_files.as_deref().unwrap_or_default();
        let today = named_files(self.engine_of(record).as_ref(), Some(&self.ledger.folder));
        let was_edited = |named: &NamedFile| {
            let found = named
                .among(recorded, &today)
                .filter(|found| found.path.is_some());
            !named.files.is_empty()
                && found.is_some_and(|found| !found.entry.has_the_files_of(named))
        };
        !recorded.iter().any(was_edited)
            && self.present().is_some_and(|present| {
                let differences =
                    settings::disagreements(&record.pair_file, &present, &self.ledger.folder);
                !(differences.iter()).any(|d| SERVED.iter().any(|key| d.key.starts_with(key)))
            })
    }
}

//! What every restore ends with: the copies, the pair file and the new record.

use super::{named_files, pair_file};
use crate::audit::{CheckpointCache, ModelEntry, holds_a_secret};
use crate::engine::launch::Launchable;
use crate::error::Result;
use crate::export::launch::LaunchLine;
use crate::finding::{Code, Finding, Side, Verdict};
use crate::pair::{EngineTable, PairFile, edit};
use crate::record::artifacts::Artifacts;
use crate::record::availability::RecordedModel;
use crate::record::bundle::Unpacked;
use crate::record::changes::{self, Change};
use crate::record::{Ledger, Locked, Record, settings};
use crate::rules::Assessment;
use crate::workflow::deployment::with_those_behind;

pub struct Restore<'a> {
    pub checkpoints: &'a CheckpointCache<'a>,
    pub ledger: Ledger,
    pub reason: Option<&'a str>,
}

pub struct Restoration {
    pub assessment: Assessment,
    pub verdict: Verdict,
    /// Absent if it was refused.
    pub locked: Option<Locked>,
    /// Since the record that was the newest.
    pub changes: Vec<Change>,
    pub launch: Option<String>,
}

impl Restore<'_> {
    /// Unless `findings` forbid it, calls `prepare` and then writes the record and the pair file.
    pub(super) fn conclude(
        mut self,
        mut record: Record,
        mut findings: Vec<Finding>,
        bundle: Option<&Unpacked>,
        prepare: impl FnOnce(&Ledger) -> Result<()>,
    ) -> Result<Restoration> {
        let folder = self.ledger.folder.clone();
        let artifacts = Artifacts {
            pair_folder: &folder,
        };
        let engine = self.engine_of(&record);
        let replacements =
            named_files::replacements(&record, engine.as_ref(), &artifacts, bundle, &mut findings);
        let mut restoration = Restoration {
            assessment: Assessment {
                findings,
                ..Assessment::default()
            },
            verdict: Verdict::Pass,
            locked: None,
            changes: Vec::new(),
            launch: None,
        };
        restoration.verdict = restoration.assessment.verdict(false);
        if restoration.verdict != Verdict::Pass {
            return Ok(restoration);
        }
        prepare(&self.ledger)?;
        let findings = &mut restoration.assessment.findings;
        self.put_back_copies(&mut record, &artifacts)?;
        let newest = self.ledger.history.newest().map(|stored| &stored.record);
        let keeps_the_weights =
            newest.is_some_and(|n| n.deployment.has_the_weights_of(&record.deployment));
        let mut wanted = pair_file::settings_for(
            self.present(),
            &record,
            keeps_the_weights,
            &artifacts,
            findings,
        )?;
        if let Some(engine) = &mut wanted.engine {
            for replacement in &replacements {
                replacement.carry_out(engine, &artifacts, bundle)?;
                record.deployment.engine = Some(engine.publishable());
            }
            findings.extend(settings::left_out_of(engine, "the pair file"));
        }
        record.pair_file = settings::as_recorded(&wanted, Some(&folder));

        let present = self.present();
        let is_as_recorded = newest
            .zip(present.as_ref())
            .is_some_and(|(newest, present)| {
                let mode = newest.pair_file.mode.clone();
                PairFile {
                    mode,
                    ..settings::as_recorded(present, Some(&folder))
                } == newest.pair_file
            });
        let is_done = is_as_recorded
            && newest.is_some_and(|newest| newest.covers(&record) && record.covers(newest));
        if let Some(newest) = newest {
            let contents = |model: &ModelEntry, name: &str| artifacts.copy_of(model, name);
            restoration.changes = changes::between(newest, &record, &contents);
        }
        let line = LaunchLine {
            checkpoints: self.checkpoints,
            pair_folder: &folder,
            record: &record,
            local: Some(&wanted),
            engine: Launchable::for_table(
                record.deployment.engine.as_ref(),
                record.deployment.target.gguf().is_some(),
            ),
            version: None,
        };
        let mut of_the_line = Vec::new();
        restoration.launch = line.write(&mut of_the_line)?;
        findings.extend(restoration.launch.iter().flat_map(|text| line.doubts(text)));
        // The pair is restored even if it has no line.
        findings.extend(of_the_line.into_iter().map(|finding| Finding {
            code: Code::LeftOut,
            ..finding
        }));

        let locked = if is_done {
            self.ledger.unchanged()?
        } else {
            if !is_as_recorded
                || present
                    .as_ref()
                    .is_some_and(|p| settings::loses_local_values(p, &wanted))
            {
                self.ledger.set_aside()?;
            }
            let bytes = match (&self.ledger.pair_bytes, present) {
                (Some(bytes), Some(_)) => edit::rewrite(&self.ledger.file, bytes, &wanted)?,
                _ => edit::fresh(&wanted).into_bytes(),
            };
            self.ledger
                .commit(record.because(self.reason), Some(&bytes))?
        };
        restoration.locked = Some(with_those_behind(&self.ledger.file, locked));
        Ok(restoration)
    }

    pub(super) fn recorded_model<'a>(
        &'a self,
        side: Side,
        model: &'a ModelEntry,
    ) -> RecordedModel<'a> {
        RecordedModel {
            checkpoints: self.checkpoints,
            pair_folder: &self.ledger.folder,
            side,
            model,
        }
    }

    /// The pair file's settings, unless it is absent or broken, which a restore fixes.
    pub(super) fn present(&self) -> Option<PairFile> {
        PairFile::parse(&self.ledger.file, self.ledger.pair_bytes.as_ref()?).ok()
    }

    /// The record's engine, with the paths that only the pair file has.
    pub(super) fn engine_of(&self, record: &Record) -> Option<EngineTable> {
        let present = self.present().unwrap_or_default();
        settings::with_local_values(&record.pair_file, &present).engine
    }

    /// A copy that is lost for good is no longer called saved.
    fn put_back_copies(&self, record: &mut Record, artifacts: &Artifacts) -> Result<()> {
        let deployment = &mut record.deployment;
        for model in [&mut deployment.target]
            .into_iter()
            .chain(&mut deployment.draft)
        {
            let recorded = model.clone();
            for (name, file) in model.files.iter_mut().filter(|(_, file)| file.saved) {
                let bytes = artifacts.read_or_fetch(self.checkpoints, &recorded, name);
                // Format 1 kept a copy even of such a file.
                let bytes = bytes.filter(|bytes| !holds_a_secret(name, bytes));
                file.saved = bytes
                    .map(|bytes| artifacts.save(&bytes))
                    .transpose()?
                    .is_some();
            }
        }
        let named = deployment.named_files.iter_mut().flatten();
        for file in named.flat_map(|named| named.files.values_mut()) {
            file.saved &= artifacts.read(&file.digest).is_some();
        }
        record.prompts_saved &= artifacts.prompts(record).is_some();
        Ok(())
    }
}

pub(super) fn not_confirmed(side: Side, model: &ModelEntry, why: &str) -> Finding {
    let message = format!(
        "the {side}, {}, may not be there for the engine: {why}",
        model.origin.in_full()
    );
    let help = "`draftlock verify` confirms it once it can be reached; a bundle holds the target's \
                weights if it is exported --with-target";
    Finding::new(Code::NotConfirmed, message, help)
}

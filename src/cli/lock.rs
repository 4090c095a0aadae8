use std::path::Path;

use clap::Args;

use super::flags::{self, Running, Settings, Strictness};
use super::selection::{self, PairFiles, Selected};
use crate::audit::Audit;
use crate::error::{Error, Result};
use crate::finding::Verdict;
use crate::outcome::Outcome;
use crate::record::artifacts::Artifacts;
use crate::record::{Ledger, Record};
use crate::report::{Event, Reporter};
use crate::source::Hub;
use crate::workflow::pair_from;

/// Test, then write a record if the pair passed and something changed
#[derive(Args)]
#[command(after_help = "Example:\n  draftlock lock pairs/smollm2-eagle3")]
pub struct Lock {
    #[command(flatten)]
    files: PairFiles,
    /// Run nothing, and say so in the record
    #[arg(long = "static")]
    is_static: bool,
    /// Why, to be kept in the record
    #[arg(long, value_name = "TEXT", value_parser = flags::reason)]
    reason: Option<String>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    strictness: Strictness,
}

impl Lock {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        for Selected { about, pair } in self.files.select(selection::existing)? {
            reporter.add(Some(&about), pair.and_then(|file| self.lock(hub, &file)));
        }
        Ok(())
    }

    fn lock(&self, hub: &Hub, file: &Path) -> Result<Event> {
        let mut ledger = Ledger::open(file)?;
        let pair = pair_from(file, ledger.require_pair_file()?)?;
        if pair.clone().with(&self.settings.overrides()).intent != pair.intent {
            let message = format!("the flags differ from {}", file.display());
            return Err(Error::input(message)
                .help("a record follows the pair file; edit that, or use `upgrade`"));
        }
        let plan = (!self.is_static).then(|| self.running.plan_to_record(&pair));
        let plan = plan.transpose()?;
        let audit = Audit::gather(hub, pair)?;
        let outcome =
            Outcome::reach_with_files(&audit, plan.as_ref(), self.strictness.deny_warnings)?;
        if outcome.verdict != Verdict::Pass {
            return Ok(Event::judged(outcome, None));
        }

        let mut record = Record::new("lock", &audit.pair, &outcome).because(self.reason.as_deref());
        Artifacts {
            pair_folder: &ledger.folder,
        }
        .save_for(&mut record, &audit, plan.as_ref())?;
        let locked = match ledger.history.newest() {
            Some(newest) if newest.record.covers(&record) => ledger.unchanged()?,
            _ => ledger.commit(record, None)?,
        };
        Ok(Event::judged(outcome, Some(locked)))
    }
}

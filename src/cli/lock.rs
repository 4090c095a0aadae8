use std::path::Path;

use clap::Args;

use super::flags::{Recording, Settings, Strictness, Testing};
use super::selection::{self, PairFiles, Selected};
use crate::audit::CheckpointCache;
use crate::error::{Error, Result};
use crate::record::Ledger;
use crate::report::{Event, Reporter};
use crate::source::Hub;
use crate::workflow::lock::lock;
use crate::workflow::pair_from;

/// Test, then write a record if the pair passed and something changed
#[derive(Args)]
#[command(after_help = "Example:\n  draftlock lock pairs/smollm2-eagle3")]
pub struct Lock {
    #[command(flatten)]
    files: PairFiles,
    /// Run nothing, and say so in the record
    #[arg(long = "static", conflicts_with = "server")]
    is_static: bool,
    #[command(flatten)]
    recording: Recording,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    testing: Testing,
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
        let plan = (!self.is_static).then(|| self.testing.plan_to_record(&pair));
        let plan = plan.transpose()?;
        let terms = self.recording.terms(&self.strictness, &[]);
        let (outcome, locked) = lock(
            &CheckpointCache::new(hub),
            &mut ledger,
            pair,
            plan.as_ref(),
            &terms,
        )?;
        Ok(Event::judged(outcome, locked))
    }
}

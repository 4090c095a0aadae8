use std::path::Path;

use clap::Args;

use super::flags::{Running, Settings, Strictness};
use super::selection::{self, PairFiles, Selected};
use crate::audit::Audit;
use crate::error::{Error, Result};
use crate::finding::Verdict;
use crate::outcome::Outcome;
use crate::pair;
use crate::record::{self, History};
use crate::report::{Event, Reporter};
use crate::source::Hub;

/// Test, then write a record if the pair passed and something changed
#[derive(Args)]
#[command(after_help = "Example:\n  draftlock lock pairs/smollm2-eagle3")]
pub struct Lock {
    #[command(flatten)]
    files: PairFiles,
    /// Run nothing, and say so in the record
    #[arg(long = "static")]
    is_static: bool,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    strictness: Strictness,
}

impl Lock {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        for Selected { name, pair } in self.files.select(|path| Ok(pair::locate(path)))? {
            reporter.add(Some(&name), pair.and_then(|file| self.lock(hub, &file)));
        }
        Ok(())
    }

    fn lock(&self, hub: &Hub, file: &Path) -> Result<Event> {
        let (pair, folder) = (selection::load(file)?, pair::folder_of(file));
        if pair.clone().with(&self.settings.overrides()).intent != pair.intent {
            let message = format!("the flags differ from {}", file.display());
            return Err(Error::input(message).help("a record follows the pair file; edit that"));
        }
        // A broken history is reported before the trial, not after it.
        History::read(&folder)?;
        let plan = (!self.is_static).then(|| self.running.plan(&pair));
        let plan = plan.transpose()?;

        let audit = Audit::gather(hub, pair)?;
        // Hashed before the trial, so that weights saved during it are not recorded as tested.
        let files = (audit.target.file_entries()?, audit.draft.file_entries()?);
        let mut outcome = Outcome::reach(&audit, plan.as_ref(), self.strictness.deny_warnings)?;
        (
            outcome.deployment.target.files,
            outcome.deployment.draft.files,
        ) = files;

        let passed = outcome.verdict == Verdict::Pass;
        let locked = passed.then(|| record::lock(&folder, &audit, &outcome));
        Ok(Event::judged(outcome, locked.transpose()?))
    }
}

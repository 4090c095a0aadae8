use clap::Args;

use super::scanning::Scanning;
use super::selection::{self, PairFiles, Selected};
use crate::error::{Error, Result};
use crate::pair::Pair;
use crate::report::{Event, Reporter};
use crate::workflow::sync;

/// Edit the deployment files so that they start what each pair's newest record says
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock sync --dry-run
  draftlock sync chat")]
pub struct Sync {
    #[command(flatten)]
    files: PairFiles,
    /// Print the diff, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    scanning: Scanning,
}

impl Sync {
    pub fn run(self, reporter: &mut Reporter) -> Result<()> {
        let sync = sync::Sync {
            given: &self.scanning.given()?,
            dry_run: self.dry_run,
        };
        let mut selected = self.files.select(selection::load)?;
        let has_none = |pair: &Pair| pair.intent.deployment.is_empty();
        selected.retain(|one| !one.pair.as_ref().is_ok_and(has_none));
        if selected.is_empty() {
            return Err(Error::input("there is no [[deployment]] to edit").help(
                "name the file that starts the server in the pair file, as `init --from FILE` does",
            ));
        }
        let readable = selected
            .iter()
            .filter_map(|s| s.about.file.as_deref().zip(s.pair.as_ref().ok()));
        let mut results = sync.run(&readable.collect::<Vec<_>>())?.into_iter();
        for Selected { about, pair } in selected {
            let result =
                pair.and_then(|_| results.next().expect("each readable pair has a result"));
            reporter.add(Some(&about), result.map(Event::Synced));
        }
        Ok(())
    }
}

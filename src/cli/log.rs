use std::path::Path;

use clap::Args;

use super::selection::{self, PairFiles, Selected};
use crate::error::Result;
use crate::pair;
use crate::record::artifacts::Artifacts;
use crate::record::{History, LogEntry};
use crate::report::{Event, Reporter};

/// List a pair's records, the newest first
#[derive(Args)]
#[command(after_help = "Example:\n  draftlock log chat -n 5")]
pub struct Log {
    #[command(flatten)]
    files: PairFiles,
    /// List only the newest N; the whole chain is still checked
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

impl Log {
    pub fn run(self, reporter: &mut Reporter) -> Result<()> {
        let log = |path: &Path| {
            let pair_folder = &pair::folder_of(&selection::existing(path)?);
            let history = History::read(pair_folder)?;
            let artifacts = Artifacts { pair_folder };
            Ok(Event::Logged(LogEntry::all(
                &history, &artifacts, self.limit,
            )))
        };
        for Selected { about, pair } in self.files.select(log)? {
            reporter.add(Some(&about), pair);
        }
        Ok(())
    }
}

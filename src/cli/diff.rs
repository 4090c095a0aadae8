use std::path::Path;

use clap::Args;

use super::selection::{self, PairFiles, Selected};
use crate::audit::CheckpointCache;
use crate::error::{Error, Result};
use crate::pair;
use crate::record::artifacts::Artifacts;
use crate::record::{History, changes};
use crate::report::{Compared, Event, Reporter};
use crate::source::Hub;

/// Show two records side by side
#[derive(Args)]
#[command(after_help = "The numbers may also follow the pair.

Examples:
  draftlock diff chat
  draftlock diff chat 1 4")]
pub struct Diff {
    #[command(flatten)]
    files: PairFiles,
    /// The earlier record [default: the one before the later]
    #[arg(long, value_name = "N")]
    from: Option<usize>,
    /// The later record [default: the newest]
    #[arg(long, value_name = "N")]
    to: Option<usize>,
}

impl Diff {
    pub fn run(mut self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        let mut numbers = self.files.take_numbers(2).into_iter();
        (self.from, self.to) = (
            self.from.or_else(|| numbers.next()),
            self.to.or_else(|| numbers.next()),
        );
        for Selected { about, pair } in self.files.select(|path| self.compare(hub, path))? {
            reporter.add(Some(&about), pair);
        }
        Ok(())
    }

    fn compare(&self, hub: &Hub, path: &Path) -> Result<Event> {
        let pair_folder = &pair::folder_of(&selection::existing(path)?);
        let history = History::read(pair_folder)?;
        let to = &history.get(self.to)?.record;
        if self.from.is_none() && to.number == 1 {
            return Err(
                Error::input("there is no record before record 1 to compare it with")
                    .help("`draftlock show` prints one record"),
            );
        }
        let from = &history.get(self.from.or(Some(to.number - 1)))?.record;
        let checkpoints = CheckpointCache::new(hub);
        let artifacts = Artifacts { pair_folder };
        Ok(Event::Compared(Box::new(Compared {
            changes: changes::between(from, to, &|model, name| {
                artifacts.read_or_fetch(&checkpoints, model, name)
            }),
            comparisons: from.compare(to.trial.as_ref()),
            from: from.clone(),
            to: to.clone(),
        })))
    }
}

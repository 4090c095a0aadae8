use std::path::Path;

use clap::Args;

use super::selection::{PairFiles, Selected};
use crate::error::{Error, Result};
use crate::pair;
use crate::record::History;
use crate::report::{Event, Reporter};

/// Print a record, after checking the chain that it is part of
#[derive(Args)]
#[command(after_help = "Example:\n  draftlock show pairs/smollm2-eagle3 --record 1")]
pub struct Show {
    #[command(flatten)]
    files: PairFiles,
    /// The record's number [default: the newest]
    #[arg(long, value_name = "N")]
    record: Option<usize>,
}

impl Show {
    pub fn run(self, reporter: &mut Reporter) -> Result<()> {
        for Selected { name, pair } in self.files.select(|path| self.show(path))? {
            reporter.add(Some(&name), pair);
        }
        Ok(())
    }

    /// The pair file is not read: history must open when that is broken or its models are gone.
    fn show(&self, path: &Path) -> Result<Event> {
        let file = pair::locate(path);
        if !file.exists() && file == path {
            return Err(Error::unreadable(path, "there is no such pair"));
        }
        let stored = History::read(&pair::folder_of(&file))?.into_record(self.record)?;
        Ok(Event::Shown(Box::new(stored)))
    }
}

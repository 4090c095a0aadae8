use std::path::Path;

use clap::Args;

use super::selection::{self, PairFiles, Selected};
use crate::error::Result;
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
    pub fn run(mut self, reporter: &mut Reporter) -> Result<()> {
        let number = self.record.or(self.files.take_numbers(1).pop());
        let show = |path: &Path| {
            let history = History::read(&pair::folder_of(&selection::existing(path)?))?;
            Ok(Event::Shown(Box::new(history.get(number)?.clone())))
        };
        for Selected { about, pair } in self.files.select(show)? {
            reporter.add(Some(&about), pair);
        }
        Ok(())
    }
}

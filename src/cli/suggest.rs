use clap::Args;

use super::selection::reference;
use crate::error::{Error, Result};
use crate::pair::Reference;
use crate::provenance::catalogue;
use crate::report::{Event, Reporter};
use crate::source::Hub;

/// List the drafts that publishers have declared for a target
#[derive(Args)]
#[command(after_help = "Example:\n  draftlock suggest Qwen/Qwen3-8B")]
pub struct Suggest {
    /// owner/name, a hub URL, or a snapshot in the hub cache
    target: String,
}

impl Suggest {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        let target = match reference("TARGET", &self.target)? {
            Reference::Hub { repo, .. } => repo,
            folder => hub
                .open(&folder)?
                .identity()
                .map(|(repo, _)| repo)
                .ok_or_else(|| {
                    Error::input(format!(
                        "{} is a folder, whose name proves nothing",
                        self.target
                    ))
                    .help("give the repository that it came from")
                })?,
        };
        let drafts = catalogue::for_target(&target);
        reporter.add(None, Ok(Event::Suggested { target, drafts }));
        Ok(())
    }
}

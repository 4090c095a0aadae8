use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;

use super::{flags, selection};
use crate::audit::CheckpointCache;
use crate::error::{Error, Result};
use crate::pair::{self, FILE_NAME};
use crate::record::Ledger;
use crate::record::bundle::Bundle;
use crate::report::{About, Event, Reporter};
use crate::source::Hub;
use crate::workflow::restore::{self, Restoration};

/// Bring back an earlier pair, and print the line that starts it
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock restore chat
  draftlock restore chat --to 3
  draftlock restore --from chat.tar")]
pub struct Restore {
    /// A pair's folder, its pair.toml or its name [default: the bundle's, or the only pair]
    pair: Option<PathBuf>,
    /// The same as --to
    #[arg(value_name = "N", conflicts_with_all = ["to", "from"])]
    number: Option<usize>,
    /// The record's number [default: the previous good one]
    #[arg(long, value_name = "N", conflicts_with = "from")]
    to: Option<usize>,
    /// A bundle that `export --as bundle` wrote
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Why, to be kept in the record
    #[arg(long, value_name = "TEXT", value_parser = flags::reason)]
    reason: Option<String>,
}

impl Restore {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        if let Some(path) = self
            .pair
            .as_ref()
            .filter(|path| path.extension() == Some("tar".as_ref()) && path.is_file())
        {
            let message = format!("{} is no pair", path.display());
            return Err(Error::input(message).help("a bundle is given with --from"));
        }
        let bundle = self.from.as_deref().map(Bundle::open).transpose()?;
        let file = match &bundle {
            Some(bundle) => self.place_for(bundle)?,
            None => selection::the_one(self.pair.as_deref())?.1,
        };
        let folder = pair::folder_of(&file);
        let is_absent = |folder: &&Path| !folder.exists() && !folder.as_os_str().is_empty();
        let created: Vec<&Path> = folder.ancestors().take_while(is_absent).collect();
        fs::create_dir_all(&folder).map_err(|cause| Error::disk("create", &folder, cause))?;

        let about = About::pair(&file);
        let result = self.restore(hub, &file, bundle.as_ref());
        // These are still empty only if nothing was restored.
        created
            .iter()
            .for_each(|folder| drop(fs::remove_dir(folder)));
        reporter.add(
            Some(&about),
            result.map(|done| Event::Restored(Box::new(done))),
        );
        Ok(())
    }

    fn restore(&self, hub: &Hub, file: &Path, bundle: Option<&Bundle>) -> Result<Restoration> {
        let hub = hub.confirming();
        let restore = restore::Restore {
            checkpoints: &CheckpointCache::new(&hub),
            ledger: Ledger::open(file)?,
            reason: self.reason.as_deref(),
        };
        match bundle {
            Some(bundle) => restore::from_bundle(restore, bundle),
            None => restore.run(self.to.or(self.number)),
        }
    }

    /// On another machine the pair may not exist yet.
    fn place_for(&self, bundle: &Bundle) -> Result<PathBuf> {
        let folder = match self.pair.as_deref() {
            None => pair::folder_for(&bundle.manifest.name)?,
            Some(path) if path.ends_with(FILE_NAME) || path.is_file() => return Ok(path.to_owned()),
            Some(name)
                if name.iter().count() == 1
                    && !name.join(FILE_NAME).exists()
                    && name != Path::new(".") =>
            {
                pair::folder_for(&name.to_string_lossy())?
            }
            Some(folder) => folder.to_owned(),
        };
        Ok(folder.join(FILE_NAME))
    }
}

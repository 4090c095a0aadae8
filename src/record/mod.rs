//! Records: what was established about a pair, kept beside its pair file.

mod artifacts;
mod format;
mod history;
mod seal;

pub use format::{Record, Tool};
pub use history::{History, Stored};

use std::path::Path;

use crate::audit::Audit;
use crate::error::Result;
use crate::outcome::Outcome;

/// The newest record after a `lock`.
pub struct Locked {
    pub stored: Stored,
    /// False if nothing had changed, so that the record is an earlier one.
    pub is_new: bool,
}

/// Appends a record of `outcome`, unless the newest one already says as much.
pub fn lock(folder: &Path, audit: &Audit, outcome: &Outcome) -> Result<Locked> {
    let record = Record::new(&audit.pair, outcome)?;
    // Artifacts go first, so that no record ever names a copy that is not there.
    artifacts::save(folder, audit)?;
    loop {
        let mut history = History::read(folder)?;
        if let Some(stored) = history.records.pop_if(|last| last.record.covers(&record)) {
            return Ok(Locked {
                stored,
                is_new: false,
            });
        }
        // If another process took the number first, its record is read and compared in turn.
        if let Some(stored) = history.append(record.clone())? {
            return Ok(Locked {
                stored,
                is_new: true,
            });
        }
    }
}

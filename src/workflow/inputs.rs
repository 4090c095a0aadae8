//! What each workflow starts from: a pair, its audit, and the plan of its trial.

use std::path::Path;

use crate::audit::{Audit, CheckpointCache};
use crate::engine::launch;
use crate::error::Result;
use crate::pair::Pair;
use crate::record::{Record, Stored};
use crate::trial::Plan;

/// Gives the plan of a trial that can be compared with the record's.
pub type Repeat<'a> = &'a (dyn Fn(&Pair, &Record) -> Result<Plan> + Sync);

/// The pair that `file` would be if it held `bytes`.
pub fn pair_from(file: &Path, bytes: &[u8]) -> Result<Pair> {
    launch::absorb(Pair::parse(file, bytes)?)
}

/// The audit of a pair that has this record, if any.
pub fn audit(checkpoints: &CheckpointCache, pair: Pair, stored: Option<&Stored>) -> Result<Audit> {
    let mut audit = Audit::gather_from(checkpoints, pair)?;
    audit.recorded = stored.map(|stored| stored.record.deployment.clone());
    Ok(audit)
}

//! What is done with a pair's history: locking, the gate, upgrades and restores.

pub mod bench;
pub mod lock;
pub mod restore;
pub mod upgrade;
pub mod verify;

use std::path::Path;

use crate::engine::launch;
use crate::error::Result;
use crate::pair::Pair;
use crate::record::Record;
use crate::trial::Plan;

/// Gives the plan of a trial that can be compared with the record's.
pub type Repeat<'a> = &'a (dyn Fn(&Pair, &Record) -> Result<Plan> + Sync);

/// The pair that `file` would be if it held `bytes`.
pub fn pair_from(file: &Path, bytes: &[u8]) -> Result<Pair> {
    launch::absorb(Pair::parse(file, bytes)?)
}

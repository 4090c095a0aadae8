//! The servers that a pair file names, and how each differs from the pair's record.

mod adopt;
mod compare;
mod difference;
mod expected;
mod findings;
mod flags;
mod models;
mod names;
mod owners;
mod software;
mod speculation;
mod spellings;

pub use adopt::Adopted;
pub use difference::{Difference, Drift, Setting};
pub use expected::Expected;
pub use owners::Owners;

use std::path::Path;

use super::inputs::pair_from;
use crate::deploy::Files;
use crate::engine::launch::Given;
use crate::finding::Finding;
use crate::pair::Pair;
use crate::record::{Locked, Record};

/// What the gate has to say of each of the pair's deployments.
pub fn findings(pair: &Pair, record: &Record, given: &Given, files: &Files) -> Vec<Finding> {
    let expected = Expected::new(pair, record, given);
    let of_one = |index| match expected.find(index, files) {
        Ok(server) => expected.compare(&server).findings(&expected, &server),
        Err(finding) => vec![*finding],
    };
    (0..pair.intent.deployment.len()).flat_map(of_one).collect()
}

/// With the deployment files of the pair in `file` that do not start its record yet.
pub fn with_those_behind(file: &Path, mut locked: Locked) -> Locked {
    let bytes = std::fs::read(file).unwrap_or_default();
    let Ok(pair) = pair_from(file, &bytes) else {
        return locked;
    };
    let expected = Expected::new(&pair, &locked.stored.record, &Given::default());
    let files = Files::under(Path::new("."));
    let servers = (0..pair.intent.deployment.len()).flat_map(|at| expected.find(at, &files));
    let behind = servers.filter(|server| !expected.compare(server).differences.is_empty());
    locked.behind = Vec::from_iter(behind.map(|own| own.started.at.document.title.clone()));
    locked.behind.dedup();
    locked
}

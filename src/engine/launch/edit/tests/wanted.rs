//! One change to one server, made on the disk.

use std::path::{Path, PathBuf};

use crate::deploy::Files;
use crate::engine::launch::deployed::{Deployed, Given};
use crate::engine::launch::edit::change::Change;
use crate::engine::launch::edit::plan::Plan;
use crate::engine::launch::edit::view::Process;
use crate::engine::launch::edit::watch::Goal;
use crate::engine::launch::scanner::Scanner;

pub struct Wanted {
    pub file: PathBuf,
    pub server: usize,
    pub change: Change,
}

pub fn servers(file: &Path, files: &Files) -> Vec<Deployed> {
    let scanner = Scanner::new(files.clone(), Given::default());
    scanner.in_file(file).unwrap_or_default().servers
}

impl Goal for Wanted {
    fn server(&self, files: &Files) -> Option<Deployed> {
        servers(&self.file, files).into_iter().nth(self.server)
    }

    fn changes(&self, _: &Deployed) -> Vec<Change> {
        vec![self.change.clone()]
    }

    fn is_met_by(&self, server: &Deployed) -> bool {
        Process::all_of(server).all(|one| one.view().has(&self.change))
    }
}

/// Makes the change, or says why not.
pub fn make(root: &Path, all: &[PathBuf], wanted: &Wanted) -> Result<(), String> {
    let mut plan = Plan::of(&[wanted], all, &Files::under(root));
    plan.revised.write().unwrap();
    let server = wanted.server(&Files::under(root)).unwrap();
    let left = plan
        .outcomes
        .remove(0)
        .err()
        .and_then(|mut left| left.pop());
    assert_eq!(wanted.is_met_by(&server), left.is_none());
    left.map_or(Ok(()), |left| Err(left.reason))
}

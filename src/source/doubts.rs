//! No digest covers a listing or a part of a file, so a faulty mirror can leave wrong ones in the
//! cache. Those that a run has used are marked when they may be why a pair did not pass, and the
//! next run that is online asks the hub for them again.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::cache;

/// The marks that would be left for what this run has used.
#[derive(Default)]
pub struct Doubts(Mutex<BTreeSet<PathBuf>>);

impl Doubts {
    /// Notes that the run uses what is cached at `path`, and tells whether that is in doubt.
    pub fn using(&self, path: &Path) -> bool {
        self.marks().insert(mark(path));
        mark(path).exists()
    }

    /// What is at `path` has just come from the hub.
    pub fn renewed(&self, path: &Path) {
        if self.using(path) {
            let _ = fs::remove_file(mark(path));
        }
    }

    pub fn raise_for(path: &Path) {
        cache::write(&mark(path), &[]);
    }

    pub fn raise(&self) {
        self.marks().iter().for_each(|mark| cache::write(mark, &[]));
    }

    fn marks(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn mark(path: &Path) -> PathBuf {
    path.with_added_extension("doubted")
}

//! Finds the servers of every engine in deployment files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::deployed::{Deployed, Given};
use super::reading;
use crate::deploy::{Files, Found, Search, Unread};
use crate::error::Result;

pub struct Scanner {
    pub search: Search,
    given: Arc<Given>,
}

#[derive(Default)]
pub struct Scanned {
    pub servers: Vec<Deployed>,
    pub unread: Vec<Unread>,
}

impl Scanner {
    pub fn new(files: Files, given: Given) -> Self {
        Self {
            search: Search {
                servers: reading::servers(),
                variables: given.variables.clone(),
                mounts: given.mounts.folders().collect(),
                files,
                catalogs: Default::default(),
            },
            given: Arc::new(given),
        }
    }

    /// The servers that speculate, or may. `path` is a folder, a file, or `-` for standard input.
    pub fn under(&self, path: &Path, excluded: &[String]) -> Result<Scanned> {
        let mut scanned = self.read(self.search.under(path, excluded)?);
        scanned.servers.retain(Deployed::speculates);
        Ok(scanned)
    }

    /// The files under `path` that start any server, speculative or not.
    pub fn files_with_servers(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let started = self.search.under(path, &[])?.started.into_iter();
        let mut files = Vec::from_iter(started.map(|one| one.at.document.title.clone().into()));
        files.dedup();
        Ok(files)
    }

    /// Every server that one file starts, speculative or not.
    pub fn in_file(&self, path: &Path) -> Result<Scanned> {
        Ok(self.read(self.search.in_file(path)?))
    }

    fn read(&self, Found { started, unread }: Found) -> Scanned {
        let deployed = |started| Deployed::all_of(started, &self.given);
        let servers = started.into_iter().flat_map(deployed).collect();
        Scanned { servers, unread }
    }
}

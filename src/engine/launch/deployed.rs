//! A server that a deployment file starts, as its engine reads it.

use std::collections::BTreeMap;

use super::launchable::Launchable;
use super::line::{self, Line};
use crate::deploy::{Files, Search, Started};
use crate::error::Result;

pub struct Deployed {
    pub started: Started,
    pub engine: Launchable,
}

/// A search for the servers of every engine.
pub fn search(files: Files, variables: BTreeMap<String, String>) -> Search {
    Search {
        servers: line::servers(),
        variables,
        mounts: Vec::new(),
        files,
    }
}

impl Deployed {
    pub fn of(started: Started) -> Option<Self> {
        let argv = &started.process.argv;
        let mut engines = Launchable::all();
        let engine = engines.find(|one| one.launcher.program.arguments(argv).is_some())?;
        Some(Self { started, engine })
    }

    /// The pair that it starts.
    pub fn line(&self) -> Result<Line> {
        line::of_ways(&[vec![self.started.process.clone()]])
    }
}

//! Gives each file to the form that claims it.

use std::path::{Path, PathBuf};

use super::form::{Input, Search, Started};
use super::forms::FORMS;
use crate::error::{Error, Result};
use crate::finding::Label;

#[derive(Default)]
pub struct Found {
    /// The speculative servers, and those that an open value may make so, by file and line.
    pub started: Vec<Started>,
    pub unread: Vec<Unread>,
}

/// A file that switches speculation on, and could not be read as a server.
pub struct Unread {
    pub at: Label,
    pub reason: String,
}

impl Search {
    /// `path` is a folder, a file, or `-` for standard input.
    pub fn under(&self, path: &Path, _excluded: &[String]) -> Result<Found> {
        let mut found = Found::default();
        let entries = ignore::WalkBuilder::new(path).hidden(false).build();
        let files = entries.flatten().map(ignore::DirEntry::into_path);
        let mut files: Vec<PathBuf> = files.filter(|path| path.is_file()).collect();
        files.sort();
        for one in files.iter().flat_map(|file| self.in_file(file)) {
            found.started.extend(one.started);
            found.unread.extend(one.unread);
        }
        Ok(found)
    }

    /// Every server that one file starts, speculative or not, as a scan of its repository reads it.
    pub fn in_file(&self, path: &Path) -> Result<Found> {
        let text = self.files.read(path);
        let text = text.map_err(|cause| Error::unreadable(path, cause))?;
        let input = Input::new(self, path, text);
        let form = FORMS.iter().find(|form| (form.claims)(&input));
        let mut found = Found::default();
        match form.map(|form| (form.read)(&input)) {
            Some(Ok(started)) => found.started = started,
            Some(Err(reason)) => found.unread.push(Unread {
                at: input.label([]),
                reason,
            }),
            None => {}
        }
        Ok(found)
    }
}

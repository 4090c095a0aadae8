//! The files that edits have changed, kept in memory until all of them are written.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::splice::{Edit, Splice};
use crate::deploy::files::Files;
use crate::error::{Error, Result};
use crate::finding::Document;
use crate::support::limits::DEPLOYMENT_FILE_BYTES;
use crate::support::{atomic, bounded, text};

/// By their real paths, so that a link is followed.
#[derive(Clone, Default)]
pub struct Revised(BTreeMap<PathBuf, Revision>);

/// One file's text as it is saved, with its byte-order mark and line ends.
#[derive(Clone)]
pub struct Revision {
    pub before: String,
    pub after: String,
}

impl Revised {
    /// The error says why one of the files cannot be edited.
    pub fn with(&self, edit: &Edit) -> std::result::Result<Self, String> {
        let mut splices: Vec<(PathBuf, &Splice)> = Vec::new();
        let mut revised = self.clone();
        for splice in edit {
            splices.push((revised.open(&splice.document)?, splice));
        }
        splices.sort_by_key(|(_, splice)| splice.span.start);
        for (path, splice) in splices.iter().rev() {
            splice.apply(&mut revised.0.get_mut(path).expect("it was opened").after);
        }
        Ok(revised)
    }

    fn open(&mut self, document: &Document) -> std::result::Result<PathBuf, String> {
        let fault = |cause: &str| format!("{} {cause}", document.title);
        let path = atomic::resolved(Path::new(&document.title));
        if !self.0.contains_key(&path) {
            let bytes = bounded::read(&path, DEPLOYMENT_FILE_BYTES)
                .map_err(|cause| fault(&format!("cannot be read: {cause}")))?;
            let before = String::from_utf8(bytes).map_err(|_| fault("is saved as UTF-16"))?;
            let after = before.clone();
            self.0.insert(path.clone(), Revision { before, after });
        }
        if text::normalised(&self.0[&path].after) != document.text {
            return Err(fault("has changed since it was read"));
        }
        Ok(path)
    }

    pub fn changed(&self) -> impl Iterator<Item = (&Path, &Revision)> {
        let all = self.0.iter().map(|(path, one)| (path.as_path(), one));
        all.filter(|(_, one)| one.before != one.after)
    }

    /// `files` as they will be.
    pub fn over(&self, files: &Files) -> Files {
        let bytes = |(path, one): (&Path, &Revision)| (path.to_owned(), one.after.clone().into());
        files.showing(self.changed().map(bytes).collect())
    }

    /// Writes every file or none.
    pub fn write(&self) -> Result<()> {
        let mut staged = Vec::new();
        for (path, revision) in self.changed() {
            let file = atomic::Staged::like(path, revision.after.as_bytes(), path);
            staged.push(file.map_err(|cause| Error::disk("write", path, cause))?);
        }
        for (path, revision) in self.changed() {
            if fs::read(path).ok().as_deref() != Some(revision.before.as_bytes()) {
                let message = format!("{} has changed since it was read", path.display());
                return Err(Error::environment(message).help("nothing was written; run it again"));
            }
        }
        for (done, (file, (path, _))) in staged.into_iter().zip(self.changed()).enumerate() {
            if let Err(cause) = file.persist() {
                for (path, revision) in self.changed().take(done) {
                    atomic::replace_like(path, revision.before.as_bytes(), path)
                        .map_err(|cause| Error::disk("put back", path, cause))?;
                }
                return Err(Error::disk("write", path, cause));
            }
        }
        Ok(())
    }
}

//! The file that names the newest record, which no later record vouches for.
//!
//! It is written after the record, so it may lag behind the history and is never ahead of it.

use std::io::ErrorKind;
use std::path::Path;

use super::stored::UNDO_THE_MERGE;
use super::{Fault, Stored};
use crate::error::{Error, Result};
use crate::support::digest::Digest;
use crate::support::limits::RECORD_BYTES;
use crate::support::{atomic, bounded, text};

const FILE: &str = "head";

#[derive(PartialEq)]
pub struct Head {
    pub number: usize,
    pub file_digest: Digest,
}

impl Head {
    pub fn of(stored: &Stored) -> Self {
        Self {
            number: stored.record.number,
            file_digest: stored.file_digest.clone(),
        }
    }

    pub fn read(pair_folder: &Path) -> std::result::Result<Option<Self>, Fault> {
        let path = pair_folder.join(FILE);
        let unreadable = |cause: String| {
            let help = "restore it from version control, or delete it and run `draftlock lock`";
            Fault::Unreadable(Error::unreadable(&path, cause).help(help))
        };
        let bytes = match bounded::read(&path, RECORD_BYTES) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|cause| unreadable(cause.to_string()))?,
        };
        let text = text::decode(&bytes).map_err(unreadable)?;
        Fault::conflict_in(&path, &text)?;
        if text.lines().filter(|line| line.contains("sha256:")).count() > 1 {
            let error = Error::unreadable(&path, "it names several records, as after a merge");
            return Err(Fault::Unreadable(error.help(UNDO_THE_MERGE)));
        }
        let head = text.trim().split_once(' ').and_then(|(number, digest)| {
            Some(Self {
                number: number.parse().ok().filter(|number| *number > 0)?,
                file_digest: Digest::try_from(digest.trim().to_owned()).ok()?,
            })
        });
        head.map(Some)
            .ok_or_else(|| unreadable("it is not a record's number and digest".to_owned()))
    }

    pub fn write(&self, pair_folder: &Path) -> Result<()> {
        let path = pair_folder.join(FILE);
        let text = format!("{:04} {}\n", self.number, self.file_digest);
        atomic::replace(&path, text.as_bytes()).map_err(|cause| Error::disk("write", &path, cause))
    }
}

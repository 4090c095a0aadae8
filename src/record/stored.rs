//! One record as it lies on disk or in a bundle.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::format::SCHEMA_VERSION;
use super::{Record, seal, settings};
use crate::error::Error;
use crate::support::digest::Digest;
use crate::support::limits::RECORD_BYTES;
use crate::support::{bounded, sniff, text};

pub const RESTORE_IT: &str = "records are never edited or removed; restore it from version control";

pub(super) const UNDO_THE_MERGE: &str = "two branches have each added records, and histories cannot \
    be merged: keep one branch's records/, head and pair.toml whole, and then repeat the other \
    branch's change with `draftlock upgrade`";

#[derive(Clone)]
pub struct Stored {
    pub path: PathBuf,
    /// With the line endings that it was written with, whatever a checkout or an editor made of them.
    pub text: String,
    /// Of `text`: what the next record names.
    pub file_digest: Digest,
    pub record: Record,
}

/// Why a history cannot be trusted.
pub enum Fault {
    Unreadable(Error),
    /// The file was edited, removed or put in another's place.
    Broken {
        path: PathBuf,
        cause: String,
    },
}

impl Fault {
    /// For a file that git could not merge.
    pub(super) fn conflict_in(path: &Path, text: &str) -> Result<(), Self> {
        let Some(cause) = text::merge_conflict(text) else {
            return Ok(());
        };
        Err(Self::Unreadable(
            Error::unreadable(path, cause).help(UNDO_THE_MERGE),
        ))
    }

    pub(super) fn broken(path: &Path, cause: impl Into<String>) -> Self {
        Self::Broken {
            path: path.to_owned(),
            cause: cause.into(),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unreadable(error) => error,
            Fault::Broken { path, cause } => {
                Self::input(format!("{}: {cause}", path.display())).help(RESTORE_IT)
            }
        }
    }
}

impl Stored {
    /// Fails for a record that could not be read back, which would shut every command out.
    pub(super) fn seal(path: PathBuf, mut record: Record) -> Result<Self, Error> {
        let text = seal::seal(&mut record);
        let refusal = |cause: String| {
            Error::input(format!("{} was not written: {cause}", path.display()))
                .help("a record grows with its prompts, modes and files; measure on fewer prompts")
        };
        RECORD_BYTES
            .check(text.len())
            .and_then(|()| bounded::check_json(&text))
            .map_err(refusal)?;
        serde_json::from_str::<Record>(&text).map_err(|cause| {
            let path = path.display();
            Error::environment(format!(
                "{path} was not written: it could not be read back: {cause}"
            ))
        })?;
        Ok(Self::new(path, text, record))
    }

    pub(super) fn parse(path: PathBuf, bytes: &[u8]) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Versioned {
            schema_version: u32,
        }
        let unreadable =
            |cause: String, help| Fault::Unreadable(Error::unreadable(&path, cause).help(help));
        let mut text = text::decode(bytes).map_err(|cause| unreadable(cause, RESTORE_IT))?;
        Fault::conflict_in(&path, &text)?;
        text.truncate(text.trim_end().len());
        text.push('\n');
        bounded::check_json(&text).map_err(|cause| unreadable(cause, RESTORE_IT))?;

        let parsed = serde_json::from_str::<Record>(&text);
        // The version alone decides first, so that a newer record is not called damaged.
        let version = match &parsed {
            Ok(record) => record.schema_version,
            Err(_) => serde_json::from_str(&text).map_or(0, |v: Versioned| v.schema_version),
        };
        if version > SCHEMA_VERSION {
            let cause =
                format!("it has format {version}, and this draftlock reads up to {SCHEMA_VERSION}");
            return Err(unreadable(cause, "a newer format needs a newer draftlock"));
        }
        let mut record = parsed.map_err(|cause| {
            unreadable(sniff::instead_of_json(text.as_bytes(), &cause), RESTORE_IT)
        })?;
        if !seal::is_intact(&text, &record.digest) {
            return Err(Fault::broken(&path, "it was changed after it was written"));
        }
        settings::hide_secrets(&mut record);
        Ok(Self::new(path, text, record))
    }

    fn new(path: PathBuf, text: String, record: Record) -> Self {
        Self {
            file_digest: Digest::sha256(text.as_bytes()),
            path,
            text,
            record,
        }
    }
}

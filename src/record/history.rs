//! A pair's records on disk: numbered files, each naming the digest of the one before.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::format::SCHEMA_VERSION;
use super::{Record, seal};
use crate::error::{Error, Result};
use crate::pair::RECORDS_FOLDER;
use crate::support::digest::Digest;
use crate::support::{atomic, text};

const RESTORE_IT: &str = "records are never edited or removed; restore it from version control";

pub struct History {
    folder: PathBuf,
    /// The oldest first.
    pub records: Vec<Stored>,
}

pub struct Stored {
    pub path: PathBuf,
    /// With the line endings that it was written with, whatever a checkout or an editor made of them.
    pub text: String,
    pub record: Record,
}

impl History {
    /// Reads every record, and fails unless each is whole and the chain unbroken.
    pub fn read(pair_folder: &Path) -> Result<Self> {
        let mut history = Self {
            folder: pair_folder.join(RECORDS_FOLDER),
            records: Vec::new(),
        };
        for number in 1..=history.highest_number()? {
            let stored = read_record(history.path(number))?;
            if stored.record.number != number {
                let cause = format!("it holds record {}", stored.record.number);
                return Err(Error::unreadable(&stored.path, cause).help(RESTORE_IT));
            }
            if stored.record.previous != history.newest_digest() {
                let cause = "the record before it is not the one that it names";
                return Err(Error::unreadable(&stored.path, cause).help(RESTORE_IT));
            }
            history.records.push(stored);
        }
        Ok(history)
    }

    /// Gives nothing if a record of that number has appeared since the history was read.
    pub(super) fn append(&self, mut record: Record) -> Result<Option<Stored>> {
        record.number = self.records.len() + 1;
        record.previous = self.newest_digest();
        let (text, path) = (seal::seal(&mut record), self.path(record.number));
        match atomic::create(&path, text.as_bytes()) {
            Ok(()) => Ok(Some(Stored { path, text, record })),
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists && path.exists() => Ok(None),
            Err(cause) => Err(Error::disk("write", &path, cause)),
        }
    }

    /// Record `number`, or the newest.
    pub fn into_record(mut self, number: Option<usize>) -> Result<Stored> {
        let (count, folder) = (self.records.len(), self.folder.display());
        match number.unwrap_or(count) {
            _ if count == 0 => Err(Error::input(format!("{folder} holds no record"))
                .help("`draftlock lock` writes the first")),
            number if (1..=count).contains(&number) => Ok(self.records.swap_remove(number - 1)),
            number => Err(Error::input(format!(
                "{folder} holds no record {number}; they run from 1 to {count}"
            ))),
        }
    }

    fn path(&self, number: usize) -> PathBuf {
        self.folder.join(format!("{number:04}.json"))
    }

    fn newest_digest(&self) -> Option<Digest> {
        (self.records.last()).map(|stored| Digest::sha256(stored.text.as_bytes()))
    }

    fn highest_number(&self) -> Result<usize> {
        let unreadable = |cause| Error::unreadable(&self.folder, cause);
        let entries = match fs::read_dir(&self.folder) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(0),
            entries => entries.map_err(unreadable)?,
        };
        let mut highest = 0;
        for entry in entries {
            let name = entry.map_err(unreadable)?.file_name();
            let number = (name.to_str()).and_then(|name| name.strip_suffix(".json")?.parse().ok());
            highest = highest.max(number.unwrap_or(0));
        }
        Ok(highest)
    }
}

fn read_record(path: PathBuf) -> Result<Stored> {
    #[derive(Deserialize)]
    struct Versioned {
        schema_version: u32,
    }
    let fault = |cause: String| Error::unreadable(&path, cause).help(RESTORE_IT);
    let bytes = fs::read(&path).map_err(|cause| fault(cause.to_string()))?;
    let text = format!("{}\n", text::decode(&bytes).map_err(fault)?.trim_end());
    // The version alone comes first, so that a newer record is not called damaged.
    if let Ok(Versioned { schema_version }) = serde_json::from_str(&text)
        && schema_version > SCHEMA_VERSION
    {
        let cause = format!(
            "it has format {schema_version}, and this draftlock reads up to {SCHEMA_VERSION}"
        );
        return Err(fault(cause).help("a newer format needs a newer draftlock"));
    }
    let record: Record = serde_json::from_str(&text).map_err(|cause| fault(cause.to_string()))?;
    if !seal::is_intact(&text, &record.digest) {
        return Err(fault("it was changed after it was written".to_owned()));
    }
    Ok(Stored { path, text, record })
}

//! The one way to change a pair's folder, which no kill, full disk or second writer can tear.
//!
//! The new pair file is written beside the old one, under a name that holds the digests of its
//! record and of the file that it replaces. Creating the record decides the matter. Then the pending
//! file is renamed into place, by this run or by the next one that finds it.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::head::Head;
use super::{History, Record, Stored, artifacts};
use crate::error::{Error, Result};
use crate::pair::{self, PairFile, RECORDS_FOLDER, RESTORED_FOLDER};
use crate::support::digest::Digest;
use crate::support::limits::PAIR_FILE_BYTES;
use crate::support::{atomic, bounded, progress, text};

const PENDING: &str = ".pending-";

pub struct Ledger {
    pub file: PathBuf,
    pub folder: PathBuf,
    pub history: History,
    /// What the pair file held when the ledger was opened, if there was one.
    pub pair_bytes: Option<Vec<u8>>,
    /// Whether opening it finished the work of a run that was cut short.
    pub has_mended: bool,
    set_aside: Option<PathBuf>,
    _lock: Option<File>,
}

/// The newest record after a command that may write one.
pub struct Locked {
    pub stored: Stored,
    /// False if nothing had changed, so that the record is an earlier one.
    pub is_new: bool,
    /// Where the pair file was kept as it was, because no record has all that it said.
    pub set_aside: Option<PathBuf>,
    /// The pair's deployment files that do not start this record yet.
    pub behind: Vec<String>,
}

impl Ledger {
    /// Waits for any other writer, and then repairs what one has left unfinished.
    pub fn open(file: &Path) -> Result<Self> {
        PairFile::require_own_history(file)?;
        let lock = lock(&pair::folder_of(file));
        let mut ledger = Self {
            _lock: lock,
            ..Self::look_at(file)?
        };
        if ledger.history.records.is_empty() && ledger.folder.join(artifacts::FOLDER).exists() {
            let line = format!(
                "{} has artifacts and no records. If its history was lost, restore that from \
                 version control; a record that is written now starts a new one",
                ledger.folder.display()
            );
            progress::log(&text::printable(&line));
        }
        ledger.has_mended = ledger.settle()?;
        ledger.pair_bytes = read(file)?;
        Ok(ledger)
    }

    /// For a run that will write nothing.
    pub fn look_at(file: &Path) -> Result<Self> {
        let folder = pair::folder_of(file);
        Ok(Self {
            file: file.to_owned(),
            history: History::read(&folder)?,
            pair_bytes: read(file)?,
            has_mended: false,
            folder,
            set_aside: None,
            _lock: None,
        })
    }

    pub fn require_pair_file(&self) -> Result<&[u8]> {
        let absent = || Error::unreadable(&self.file, "there is no such file");
        self.pair_bytes.as_deref().ok_or_else(absent)
    }

    /// The newest record, for a command that found nothing to add to it.
    pub fn unchanged(&self) -> Result<Locked> {
        let stored = self.history.get(None)?.clone();
        self.write_head(&stored)?;
        Ok(Locked {
            stored,
            is_new: false,
            set_aside: None,
            behind: Vec::new(),
        })
    }

    /// Keeps a copy of the pair file that the next commit replaces.
    pub fn set_aside(&mut self) -> Result<()> {
        if let Some(bytes) = &self.pair_bytes {
            let number = self.history.records.len() + 1;
            let mut path = self
                .file
                .with_added_extension(format!("before-{number:04}"));
            // A run that was cut short, or one on another branch, may have kept another text there.
            while path.exists() && read(&path)?.as_ref() != Some(bytes) {
                path.add_extension("again");
            }
            atomic::replace_like(&path, bytes, &self.file)
                .map_err(|e| Error::disk("write", &path, e))?;
            self.set_aside = Some(path);
        }
        Ok(())
    }

    /// Appends `record`, and with it gives the pair file the text `pair_bytes`. The artifacts that it
    /// names must have been saved.
    pub fn commit(&mut self, record: Record, pair_bytes: Option<&[u8]>) -> Result<Locked> {
        if read(&self.file)? != self.pair_bytes {
            let message = format!("{} was edited while draftlock ran", self.file.display());
            return Err(Error::environment(message).help("nothing was recorded; run it again"));
        }
        let stored = self.history.next(record)?;
        if let Some(bytes) = pair_bytes {
            PAIR_FILE_BYTES.check(bytes.len()).map_err(|cause| {
                Error::input(format!("{} was not written: {cause}", self.file.display()))
            })?;
            let path = pending_path(&self.folder, &stored, self.pair_bytes.as_deref());
            atomic::replace_like(&path, bytes, &self.file)
                .map_err(|e| Error::disk("write", &self.file, e))?;
        }
        if let Err(cause) = atomic::create(&stored.path, stored.text.as_bytes()) {
            // The record may be there even so, if only the syncing of its folder failed.
            if !stored.path.exists() {
                self.settle()?;
            }
            return Err(Error::disk("write", &stored.path, cause));
        }
        self.history.records.push(stored.clone());
        let finish = |error: Error| {
            error.help("the record is written; run the same command again to finish")
        };
        self.write_head(&stored)
            .and_then(|()| self.settle())
            .map_err(finish)?;
        Ok(Locked {
            stored,
            is_new: true,
            set_aside: self.set_aside.take(),
            behind: Vec::new(),
        })
    }

    /// Puts a pending pair file in place if its record was written, and clears away the rest.
    fn settle(&self) -> Result<bool> {
        let due = self
            .history
            .newest()
            .filter(|newest| is_unfinished(&self.file, newest));
        if let Some(newest) = due {
            self.write_head(newest)?;
            let pending = pending_path(&self.folder, newest, read(&self.file)?.as_deref());
            put_in_place(&pending, &self.file).map_err(|e| Error::disk("write", &self.file, e))?;
        }
        sweep(
            &self.folder,
            &[RECORDS_FOLDER, artifacts::FOLDER, RESTORED_FOLDER],
        );
        Ok(due.is_some())
    }

    fn write_head(&self, newest: &Stored) -> Result<()> {
        let head = Head::of(newest);
        match Head::read(&self.folder)? {
            Some(present) if present == head => Ok(()),
            _ => head.write(&self.folder),
        }
    }
}

/// A pair file that is a link is written where the link leads, which may be on another disk.
fn put_in_place(pending: &Path, file: &Path) -> io::Result<()> {
    if file.is_symlink() {
        atomic::replace_like(&atomic::resolved(file), &fs::read(pending)?, pending)
    } else {
        atomic::rename(pending, file)
    }
}

/// Removes what interrupted writes left in `folder`, and anywhere below those of its folders that
/// are `ours`; with none named, below all of them.
fn sweep(folder: &Path, ours: &[&str]) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().display().to_string();
        let path = entry.path();
        if name.starts_with(PENDING) || name.starts_with(atomic::PARTIAL) {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
            && (ours.is_empty() || ours.contains(&&*name))
        {
            sweep(&path, &[]);
        }
    }
}

/// Whether the pair file has yet to catch up with its newest record.
pub fn is_unfinished(file: &Path, newest: &Stored) -> bool {
    let bytes = read(file).ok().flatten();
    pending_path(&pair::folder_of(file), newest, bytes.as_deref()).exists()
}

/// An edit since the run was cut short changes the name, and so is never overwritten.
fn pending_path(folder: &Path, record: &Stored, replaced: Option<&[u8]>) -> PathBuf {
    let replaced = Digest::sha256(replaced.unwrap_or_default());
    folder.join(format!(
        "{PENDING}{:.16}-{:.16}",
        record.file_digest.hex(),
        replaced.hex()
    ))
}

fn read(file: &Path) -> Result<Option<Vec<u8>>> {
    match bounded::read(file, PAIR_FILE_BYTES) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        read => read
            .map(Some)
            .map_err(|cause| Error::unreadable(file, cause)),
    }
}

/// The folder itself is locked, which leaves no file behind and ends with the process. Where a file
/// system has no such locks, a record still cannot be created twice.
fn lock(folder: &Path) -> Option<File> {
    let handle = File::open(folder).ok()?;
    match handle.try_lock() {
        Ok(()) => Some(handle),
        Err(TryLockError::WouldBlock) => {
            let line = format!(
                "waiting for another draftlock that is writing to {}",
                folder.display()
            );
            progress::log(&text::printable(&line));
            handle.lock().ok().map(|()| handle)
        }
        Err(TryLockError::Error(_)) => None,
    }
}

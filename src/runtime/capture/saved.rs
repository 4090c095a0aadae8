//! A pass's folder in the hub cache. Its files derive from users' prompts, so they are private.
//!
//! A file that is missing or damaged is only worked out again, so writing is best effort.

use std::cell::Cell;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wanted::Wanted;
use crate::support::digest::Digest;
use crate::support::{disk, progress, text};

/// What a repository's passes may take together is a tenth of its weights, within these bounds.
const LEAST_BYTES: u64 = 32 << 20;
const MOST_BYTES: u64 = 2 << 30;
const PLAN: &str = "plan";

pub struct Saved {
    pub folder: PathBuf,
    /// Held by one process at a time, for all of a repository's passes.
    _lock: File,
    has_failed: Cell<bool>,
}

impl Saved {
    /// The pass in `root` that has this `identity` and keeps what is `needed`, or else a new one that
    /// keeps `fresh`. Absent if nothing can be saved there.
    pub fn find(
        root: &Path,
        identity: &str,
        needed: &Wanted,
        fresh: Wanted,
    ) -> Option<(Self, Wanted)> {
        let lock = lock(root)
            .inspect_err(|cause| cannot_keep(root, cause))
            .ok()?;
        let suitable = |folder: PathBuf| {
            let ((theirs, wanted), _): ((String, Wanted), _) = read(&folder.join(PLAN))?;
            (theirs == identity && wanted.covers(needed)).then_some((folder, wanted))
        };
        let (folder, wanted) = passes(root)
            .into_iter()
            .find_map(suitable)
            .unwrap_or_else(|| {
                let plan = serde_json::to_vec(&(identity, &fresh)).unwrap_or_default();
                (root.join(&Digest::sha256(&plan).hex()[..32]), fresh)
            });
        let saved = Self {
            folder,
            _lock: lock,
            has_failed: Cell::new(false),
        };
        // Written again in any case, since its age says how lately the pass was used.
        saved.write(PLAN, &(identity, &wanted), &[]);
        Some((saved, wanted))
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<(T, Vec<u8>)> {
        read(&self.folder.join(name))
    }

    pub fn write(&self, name: &str, header: &impl Serialize, bytes: &[u8]) {
        let partial = self.folder.join("partial");
        if let Err(cause) = write(&self.folder.join(name), &partial, header, bytes) {
            let _ = fs::remove_file(partial);
            if !self.has_failed.replace(true) {
                cannot_keep(&self.folder, &cause);
            }
        }
    }

    pub fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.folder.join(name));
    }

    /// Removes the passes that were used longest ago. This one stays unless it is over every bound.
    pub fn trim(&self, weight_bytes: u64) {
        let most = (weight_bytes / 10).clamp(LEAST_BYTES, MOST_BYTES);
        let mut total = size(&self.folder);
        if total > MOST_BYTES {
            let _ = fs::remove_dir_all(&self.folder);
            total = 0;
        }
        let all = self.folder.parent().map(passes).unwrap_or_default();
        for other in all.iter().filter(|other| **other != self.folder) {
            total += size(other);
            if total > most {
                let _ = fs::remove_dir_all(other);
            }
        }
    }
}

fn cannot_keep(folder: &Path, cause: &io::Error) {
    let line = format!(
        "cannot keep the target's states in {}: {cause}; the next probe will read it again",
        folder.display()
    );
    progress::log(&text::printable(&line));
}

fn lock(root: &Path) -> io::Result<File> {
    root.parent().map_or(Ok(()), fs::create_dir_all)?;
    make_private(root)?;
    let file = File::create(root.join("lock"))?;
    if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
        progress::log("waiting for another probe of this target");
        file.lock()?;
    }
    Ok(file)
}

fn make_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// The one that was used last comes first.
fn passes(root: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    folders.retain(|folder| folder.is_dir());
    folders.sort_by_cached_key(|folder| {
        let used = fs::metadata(folder.join(PLAN)).and_then(|plan| plan.modified());
        std::cmp::Reverse(used.unwrap_or(SystemTime::UNIX_EPOCH))
    });
    folders
}

fn size(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files
        .flat_map(|file| file.metadata())
        .map(|file| file.len())
        .sum()
}

/// Of a file's bytes, and of its name and its folder's, so that no other file passes for it.
fn checksum(path: &Path, parts: &[&[u8]]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    let names = path
        .iter()
        .rev()
        .take(2)
        .map(|name| name.as_encoded_bytes());
    names
        .chain(parts.iter().copied())
        .for_each(|part| hasher.update(part));
    hasher.finalize().to_le_bytes()
}

/// The bytes, a line end, the header as one line of JSON, and the checksum.
fn write(path: &Path, partial: &Path, header: &impl Serialize, bytes: &[u8]) -> io::Result<()> {
    let header = serde_json::to_vec(header)?;
    let parts = [bytes, b"\n", &header];
    let folder = path.parent().unwrap_or(path);
    make_private(folder)?;
    if !disk::has_room(folder, &[(bytes.len() + header.len() + 5) as u64]) {
        return Err(io::ErrorKind::StorageFull.into());
    }
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options
        .write(true)
        .create(true)
        .truncate(true)
        .open(partial)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.write_all(&checksum(path, &parts))?;
    fs::rename(partial, path)
}

fn read<T: DeserializeOwned>(path: &Path) -> Option<(T, Vec<u8>)> {
    let mut bytes = fs::read(path).ok()?;
    let (covered, _) =
        (bytes.split_last_chunk()).filter(|(rest, sum)| checksum(path, &[*rest]) == **sum)?;
    let end = memchr::memrchr(b'\n', covered)?;
    let header = serde_json::from_slice(&covered[end..]).ok()?;
    bytes.truncate(end);
    Some((header, bytes))
}

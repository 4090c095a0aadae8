//! Reading files on disk. Links are followed, since hub caches are made of them.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use super::listing::{Entry, Listing};
use crate::error::{Error, Result};
use crate::support::limits::FOLDER_ENTRIES;
use crate::support::progress;

/// The regular files at the top of `folder`.
pub fn list(folder: &Path) -> io::Result<Listing> {
    let mut listing = Listing::new();
    for item in fs::read_dir(folder)? {
        let item = item?;
        if let (Ok(name), Some(entry)) = (item.file_name().into_string(), entry(&item.path())) {
            listing.insert(name, entry);
        }
    }
    Ok(listing)
}

/// The names of the regular files under `folder`, at any depth, but for those that `skip` names.
pub fn walk(folder: &Path, skip: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut visited = 0_usize;
    // Each folder comes with the real paths of those that led to it, which is how a loop shows.
    let mut waiting = vec![(String::new(), Vec::new())];
    while let Some((prefix, mut above)) = waiting.pop() {
        let path = folder.join(&prefix);
        let unlisted = |cause| Error::disk("list", &path, cause);
        let real = path.canonicalize().map_err(unlisted)?;
        if above.contains(&real) {
            continue;
        }
        above.push(real);
        for item in fs::read_dir(&path).map_err(unlisted)? {
            let item = item.map_err(unlisted)?;
            visited += 1;
            FOLDER_ENTRIES.check(visited).map_err(|cause| {
                Error::unreadable(folder, cause).help("keep the model in a folder of its own")
            })?;
            let name = format!("{prefix}{}", item.file_name().display());
            let is_folder = item.path().is_dir();
            let is_file = item.path().is_file();
            let name = if is_folder { name + "/" } else { name };
            if skip(&name) || !(is_folder || is_file) {
                continue;
            }
            if item.file_name().to_str().is_none() {
                let error = Error::unreadable(&item.path(), "its name is not UTF-8 text");
                return Err(error.help("rename it, or move it out of the model's folder"));
            }
            if is_folder {
                waiting.push((name, above.clone()))
            } else {
                names.push(name)
            }
        }
    }
    names.sort();
    Ok(names)
}

pub fn entry(path: &Path) -> Option<Entry> {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some(Entry {
        size: metadata.len(),
        digest: None,
    })
}

pub fn read_range(path: &Path, range: Range<u64>) -> Result<Vec<u8>> {
    let read = || {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(range.start))?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.read_exact(&mut bytes).map(|()| bytes)
    };
    read().map_err(|cause| Error::disk("read", path, cause))
}

/// Whether the file at `path` has the size, and any digest, of `expected`.
pub fn is_sound(path: &Path, expected: &Entry) -> Result<bool> {
    if entry(path).is_none_or(|found| found.size != expected.size) {
        return Ok(false);
    }
    match &expected.digest {
        Some(digest) => hashing(path, |file| digest.matches(expected.size, file)),
        None => Ok(true),
    }
}

/// Streams a whole file through `hash`, with a progress bar.
pub fn hashing<T>(path: &Path, hash: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> Result<T> {
    let run = || {
        let file = File::open(path)?;
        let name = path.file_name().unwrap_or_default().display();
        let bar = progress::bytes(&format!("hashing {name}"), file.metadata()?.len());
        hash(&mut bar.wrap_read(file))
    };
    run().map_err(|cause| Error::disk("read", path, cause))
}

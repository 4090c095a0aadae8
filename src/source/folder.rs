//! Reading files on disk. Links are followed, since hub caches are made of them.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use super::{Entry, Listing};
use crate::error::{Error, Result};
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

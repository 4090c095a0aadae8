//! The tensors in a file that `torch.save` wrote: a zip archive with a pickle that describes them
//! and an entry for each storage. Nothing in it is run, and no bulk of weights is fetched.

mod cursor;
mod directory;
mod entry;
mod globals;
mod pickle;
mod value;
mod view;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use self::directory::Directory;
use self::view::View;
use super::tensors::{Listing, TensorInfo};
use super::{Fault, Reader, damaged};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding};
use crate::support::limits::{Limit, PICKLE_BYTES};

type Parsed<T> = std::result::Result<T, Flaw>;

/// Why a file gives no tensors.
#[derive(Debug)]
enum Flaw {
    Damaged(String),
    /// It may be sound, but it is beyond what is read here.
    Unread(String),
    Environment(Error),
}

impl Flaw {
    fn damaged(cause: impl Into<String>) -> Self {
        Self::Damaged(cause.into())
    }

    fn unread(cause: impl Into<String>) -> Self {
        Self::Unread(cause.into())
    }
}

fn at_most(limit: Limit, count: impl TryInto<usize>) -> Parsed<()> {
    limit.check(count).map_err(Flaw::Unread)
}

/// A name from the file, fit for one line of a message.
fn quoted(name: &str) -> String {
    format!("`{:.120}`", name.escape_debug().to_string())
}

/// A file for which each read may be a round trip.
struct File<'a> {
    size: u64,
    read_range: &'a (dyn Fn(Range<u64>) -> Result<Vec<u8>> + Sync),
}

impl File<'_> {
    fn read(&self, range: Range<u64>) -> Parsed<Vec<u8>> {
        if range.start > range.end || range.end > self.size {
            return Err(Flaw::damaged("its zip directory points outside it"));
        }
        (self.read_range)(range).map_err(Flaw::Environment)
    }
}

impl Reader<'_> {
    pub(super) fn torch_tensors(
        &self,
        name: &str,
        shard: usize,
    ) -> std::result::Result<Listing, Fault> {
        let file = File {
            size: self.source.size(name).unwrap_or(0),
            read_range: &|range| self.source.read_range(name, range),
        };
        list(&file, shard).map_err(|flaw| match flaw {
            Flaw::Damaged(cause) => damaged(self.side, name, &cause).into(),
            Flaw::Unread(cause) => Fault::from(Finding::new(
                Code::UnreadFormat,
                format!("the {}'s {name} is not read: {cause}", self.side),
                "if you trust the file, convert it to safetensors, and check that copy",
            )),
            Flaw::Environment(error) => error.into(),
        })
    }
}

fn list(file: &File, shard: usize) -> Parsed<Listing> {
    let directory = Directory::read(file)?;
    // The entry holds "little" or "big", so its size tells without a read.
    if (directory.get("byteorder")).is_some_and(|entry| entry.size != "little".len() as u64) {
        return Err(Flaw::unread("it was saved on a big-endian machine"));
    }
    let not_torch = || Flaw::unread("it is a zip archive with no `data.pkl`");
    let description = directory.get("data.pkl").ok_or_else(not_torch)?;
    at_most(PICKLE_BYTES, description.size)?;
    let (header, bytes) = description.read(file)?;
    let views = pickle::state_dict(&bytes)?;

    let mut storages = BTreeMap::new();
    for (name, view) in &views {
        let lost = || Flaw::damaged(format!("it lacks the data of {}", quoted(name)));
        let entry = directory.get(&format!("data/{}", view.storage.key));
        storages.insert(view.storage.key, entry.ok_or_else(lost)?);
    }
    let places = entry::locate(file, &storages, header.is_padded_by_torch)?;
    let describe = |(name, view): (&str, View)| {
        let misfit = || Flaw::damaged(format!("{} does not fit its data", quoted(name)));
        let bytes = view.bytes_within(&places[view.storage.key]);
        let info = TensorInfo {
            bytes: bytes.ok_or_else(misfit)?,
            dtype: view.dtype,
            shape: view.shape,
            shard,
        };
        Ok((name.to_owned(), info))
    };
    views.into_iter().map(describe).collect()
}

//! The tensors in a file that `torch.save` wrote: a zip archive with a pickle that describes them
//! and an entry for each storage. Nothing in it is run, and no bulk of weights is fetched.

mod cursor;
mod directory;
mod entry;
mod file;
mod flaw;
mod globals;
mod pickle;
mod value;
mod view;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use self::directory::Directory;
use self::file::File;
use self::flaw::{Flaw, Parsed, at_most, quoted};
use self::value::Value;
use self::view::View;
use crate::checkpoint::conversion::Conversion;
use crate::checkpoint::fault::{Fault, damaged};
use crate::checkpoint::tensors::{Listing, TensorInfo};
use crate::finding::{Code, Finding, Side};
use crate::source::Source;
use crate::support::limits::PICKLE_BYTES;

pub fn listing(side: Side, source: &Source, name: &str, shard: usize) -> Result<Listing, Fault> {
    read(side, source, name, |file| list(file, shard))
}

/// For a file with one tensor, bare or under `key` in a dictionary: that, and the whole number that
/// the dictionary has under `number_key`.
pub fn single(
    (side, source, name): (Side, &Source, &str),
    key: &str,
    number_key: &str,
) -> Result<(TensorInfo, Option<i64>), Fault> {
    let mut number = None;
    let mut listing = read(side, source, name, |file| {
        list_by(file, 0, |bytes| {
            let (heap, root) = pickle::unpickled(bytes)?;
            if let Some(Value::Integer(stated)) = heap.entry(root, number_key) {
                number = Some(stated);
            }
            let tensor = heap.tensor(heap.entry(root, key).unwrap_or(root))?;
            Ok(BTreeMap::from([("its tensor", tensor)]))
        })
    })?;
    Ok((listing.swap_remove(0).1, number))
}

fn read(
    side: Side,
    source: &Source,
    name: &str,
    list: impl FnOnce(&File) -> Parsed<Listing>,
) -> Result<Listing, Fault> {
    let file = File {
        size: source.size(name).unwrap_or(0),
        read_range: &|range| source.read_range(name, range),
    };
    list(&file).map_err(|flaw| match flaw {
        Flaw::Damaged(cause) => damaged(side, name, &cause).into(),
        Flaw::Unread(cause) => Fault::from(Finding::new(
            Code::UnreadFormat,
            format!("the {side}'s {name} is not read: {cause}"),
            "if you trust the file, convert it to safetensors, and check that copy",
        )),
        Flaw::Environment(error) => error.into(),
    })
}

fn list(file: &File, shard: usize) -> Parsed<Listing> {
    list_by(file, shard, pickle::state_dict)
}

/// `tensors_in` finds them in the pickle.
fn list_by(
    file: &File,
    shard: usize,
    tensors_in: impl for<'a> FnOnce(&'a [u8]) -> Parsed<BTreeMap<&'a str, View<'a>>>,
) -> Parsed<Listing> {
    let directory = Directory::read(file)?;
    // The entry holds "little" or "big", so its size tells without a read.
    if directory
        .get("byteorder")
        .is_some_and(|entry| entry.size != "little".len() as u64)
    {
        return Err(Flaw::unread("it was saved on a big-endian machine"));
    }
    let not_torch = || Flaw::unread("it is a zip archive with no `data.pkl`");
    let description = directory.get("data.pkl").ok_or_else(not_torch)?;
    at_most(PICKLE_BYTES, description.size)?;
    let (header, bytes) = description.read(file)?;
    let views = tensors_in(&bytes)?;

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
            conversion: Conversion::NONE,
            bytes: bytes.ok_or_else(misfit)?,
            dtype: view.dtype.into(),
            shape: view.shape,
            shard,
        };
        Ok((name.to_owned(), info))
    };
    views.into_iter().map(describe).collect()
}

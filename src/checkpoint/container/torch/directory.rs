//! The directory at the end of a zip archive. The `zip` crate is no fit: it wants a stream to seek
//! in, where each small read would be a round trip.

use std::collections::BTreeMap;

use super::cursor::Cursor;
use super::entry::{self, Entry};
use super::file::File;
use super::flaw::{Flaw, Parsed, at_most, quoted};
use crate::support::limits::{NAME_BYTES, ZIP_DIRECTORY_BYTES, ZIP_ENTRIES};
use crate::support::{sniff, threads};

/// Holds the whole directory of a draft head.
const TAIL_BYTES: u64 = 4096;
const END_BYTES: usize = 22;
const ZIP64_LOCATOR_BYTES: usize = 20;
const ZIP64_END_BYTES: u64 = 56;
/// With the longest comment that an archive can have.
const LONGEST_TAIL_BYTES: u64 = (ZIP64_LOCATOR_BYTES + END_BYTES + 0xFFFF) as u64;
const PART: &str = "zip directory";

pub struct Directory {
    /// torch puts every entry in one folder, named after the file as it was first saved.
    folder: String,
    entries: BTreeMap<String, Entry>,
}

impl Directory {
    pub fn read(file: &File) -> Parsed<Self> {
        let (start, tail) = threads::both(
            || file.read(0..file.size.min(32)),
            || Tail::read(file, TAIL_BYTES),
        );
        require_zip(&start?)?;
        let mut tail = tail?;
        if tail.end_record().is_none() {
            tail = Tail::read(file, LONGEST_TAIL_BYTES)?;
        }
        let [count, size, offset] = tail.directory_place()?;
        at_most(ZIP_ENTRIES, count)?;
        at_most(ZIP_DIRECTORY_BYTES, size)?;

        let bytes = tail.part(offset, size)?;
        let mut cursor = Cursor::new(&bytes, PART);
        let entries = (0..count).map(|_| Entry::parse(&mut cursor));
        Self::new(entries.collect::<Parsed<_>>()?, offset)
    }

    fn new(mut listed: Vec<Entry>, own_offset: u64) -> Parsed<Self> {
        let folder = listed.first().and_then(|first| first.name.split_once('/'));
        let folder = folder.map_or("", |(folder, _)| folder).to_owned();
        at_most(NAME_BYTES, folder.len())?;
        listed.sort_by_key(|entry| entry.room.start);
        let mut entries = BTreeMap::new();
        let mut next = own_offset;
        for mut entry in listed.into_iter().rev() {
            if entry.room.start >= next {
                return Err(Flaw::damaged("its zip entries overlap"));
            }
            (entry.room.end, next) = (next, entry.room.start);
            if let Some(twin) = entries.insert(entry.name.clone(), entry) {
                let cause = format!("it has two entries named {}", quoted(&twin.name));
                return Err(Flaw::damaged(cause));
            }
        }
        Ok(Self { folder, entries })
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.get(&format!("{}/{name}", self.folder))
    }
}

fn require_zip(start: &[u8]) -> Parsed<()> {
    match start {
        _ if start.starts_with(entry::SIGNATURE) => Ok(()),
        // How a pickle begins.
        [0x80, 2..=5, ..] => Err(Flaw::unread(
            "it is a bare pickle, the legacy format from before torch 1.6",
        )),
        _ => Err(Flaw::damaged(
            sniff::likely(start).unwrap_or("it is not a file that torch saved"),
        )),
    }
}

/// The last bytes of a file.
struct Tail<'a> {
    file: &'a File<'a>,
    start: u64,
    bytes: Vec<u8>,
}

impl<'a> Tail<'a> {
    fn read(file: &'a File, length: u64) -> Parsed<Self> {
        let start = file.size.saturating_sub(length);
        let bytes = file.read(start..file.size)?;
        Ok(Self { file, start, bytes })
    }

    /// Any part of the file, with no round trip if it is already here.
    fn part(&self, offset: u64, size: u64) -> Parsed<Vec<u8>> {
        let held = || {
            let from = usize::try_from(offset.checked_sub(self.start)?).ok()?;
            self.bytes.get(from..)?.get(..size as usize)
        };
        match held() {
            Some(bytes) => Ok(bytes.to_vec()),
            None => self.file.read(offset..offset.saturating_add(size)),
        }
    }

    /// Where zip64's locator would be, and the record after it that ends every archive.
    fn end_record(&self) -> Option<(&[u8], &[u8])> {
        let windows = self.bytes.windows(ZIP64_LOCATOR_BYTES + END_BYTES);
        windows
            .map(|window| window.split_at(ZIP64_LOCATOR_BYTES))
            .rfind(|(_, end)| end.starts_with(b"PK\x05\x06"))
    }

    /// The directory's entry count, size and offset.
    fn directory_place(&self) -> Parsed<[u64; 3]> {
        let cut_short =
            || Flaw::damaged(format!("{}: no zip directory ends it", sniff::UNFINISHED));
        let (locator, end) = self.end_record().ok_or_else(cut_short)?;
        if !locator.starts_with(b"PK\x06\x07") {
            let mut end = Cursor::new(end, PART);
            end.take(10)?; // The signature, and what concerns split archives.
            return Ok([end.number(2)?, end.number(4)?, end.number(4)?]);
        }
        let mut locator = Cursor::new(locator, PART);
        locator.take(8)?; // The signature and a disk number.
        let end = self.part(locator.number(8)?, ZIP64_END_BYTES)?;
        let mut end = Cursor::new(&end, PART);
        end.signature(b"PK\x06\x06")?;
        end.take(28)?; // Its own size, versions, and what concerns split archives.
        Ok([end.number(8)?, end.number(8)?, end.number(8)?])
    }
}

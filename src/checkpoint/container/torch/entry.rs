//! One entry of a zip archive, and where its data lies. The directory only says where its local
//! header is, which torch pads so that the data is aligned.

use std::collections::BTreeMap;
use std::ops::Range;

use super::cursor::Cursor;
use super::file::File;
use super::flaw::{Flaw, Parsed, at_most, quoted};
use crate::support::limits::ZIP_HEADERS;
use crate::support::threads;

pub const SIGNATURE: &[u8] = b"PK\x03\x04";
/// Of a local header, without its name and its extra fields.
const HEADER_BYTES: u64 = 30;
const LONGEST_HEADER_BYTES: u64 = HEADER_BYTES + 2 * 0xFFFF;
/// A 32-bit field with this value has its true one in the zip64 extra field.
const IN_ZIP64: u64 = 0xFFFF_FFFF;
const ZIP64_FIELD: u64 = 1;
const TORCH_PADDING_FIELD: u64 = u16::from_le_bytes(*b"FB") as u64;
const TORCH_ALIGNMENT: u64 = 64;
const ENCRYPTED: u64 = 1;
const HAS_DESCRIPTOR: u64 = 1 << 3;
/// So many headers are fetched side by side, in the time of one.
const FEW_HEADERS: usize = 32;

pub struct Entry {
    pub name: String,
    pub size: u64,
    /// From its local header to whatever comes next, which only the whole directory shows.
    pub room: Range<u64>,
    flags: u64,
    is_compressed: bool,
    checksum: u64,
}

pub struct Header {
    pub is_padded_by_torch: bool,
}

impl Entry {
    /// From its record in the directory.
    pub fn parse(record: &mut Cursor) -> Parsed<Self> {
        record.signature(b"PK\x01\x02")?;
        record.take(4)?; // Versions.
        let flags = record.number(2)?;
        let method = record.number(2)?;
        record.take(4)?; // The time.
        let checksum = record.number(4)?;
        let mut packed_size = record.number(4)?;
        let mut size = record.number(4)?;
        let [name, extra, comment] = [record.number(2)?, record.number(2)?, record.number(2)?];
        record.take(8)?; // A disk number and attributes.
        let mut offset = record.number(4)?;
        let name = String::from_utf8_lossy(record.take(name)?).into_owned();
        let wide = extra_field(record.take(extra)?, ZIP64_FIELD).unwrap_or_default();
        record.take(comment)?;

        let mut wide = Cursor::new(wide, "zip64 field");
        for field in [&mut size, &mut packed_size, &mut offset] {
            if *field == IN_ZIP64 {
                *field = wide.number(8)?;
            }
        }
        if method == 0 && flags & ENCRYPTED == 0 && packed_size != size {
            return Err(record.invalid());
        }
        Ok(Self {
            name,
            size,
            room: offset..offset,
            flags,
            is_compressed: method != 0,
            checksum,
        })
    }

    /// The header and the data in one read. The caller knows the entry to be small.
    pub fn read(&self, file: &File) -> Parsed<(Header, Vec<u8>)> {
        self.require_plain()?;
        let bytes = self.first_bytes(file, LONGEST_HEADER_BYTES + self.size)?;
        let mut cursor = Cursor::new(&bytes, "pickle");
        let (name, extra) = header_lengths(cursor.take(HEADER_BYTES)?)?;
        cursor.take(name)?;
        let is_padded_by_torch = extra_field(cursor.take(extra)?, TORCH_PADDING_FIELD).is_some();
        let data = cursor.take(self.size)?;
        // torch can be told to leave checksums at zero.
        if ![0, crc32fast::hash(data).into()].contains(&self.checksum) {
            let cause = format!("{} fails its checksum", quoted(&self.name));
            return Err(Flaw::damaged(cause));
        }
        Ok((Header { is_padded_by_torch }, data.to_vec()))
    }

    fn require_plain(&self) -> Parsed<()> {
        let state = match self.flags & ENCRYPTED {
            0 if !self.is_compressed => return Ok(()),
            0 => "compressed",
            _ => "encrypted",
        };
        let cause = format!("its entry {} is {state}", quoted(&self.name));
        Err(Flaw::unread(cause))
    }

    fn first_bytes(&self, file: &File, most: u64) -> Parsed<Vec<u8>> {
        let Range { start, end } = self.room;
        file.read(start..end.min(start.saturating_add(most)))
    }

    fn place_by_header(&self, file: &File) -> Parsed<Range<u64>> {
        let (name, extra) = header_lengths(&self.first_bytes(file, HEADER_BYTES)?)?;
        let start = self.room.start.saturating_add(HEADER_BYTES + name + extra);
        let end = start
            .checked_add(self.size)
            .filter(|end| *end <= self.room.end);
        let overruns = || Flaw::damaged(format!("its entry {} is cut short", quoted(&self.name)));
        Ok(start..end.ok_or_else(overruns)?)
    }

    /// Counts back from the next entry, and holds only if that lands where torch would put data:
    /// on an aligned offset just past the header.
    fn place_by_layout(&self) -> Option<Range<u64>> {
        let is_zip64 = self.size.max(self.room.start) >= IN_ZIP64;
        let (descriptor, zip64_field) = if is_zip64 { (24, 28) } else { (16, 0) };
        let end = self.room.end.checked_sub(descriptor)?;
        let start = end.checked_sub(self.size)?;
        let header = start.checked_sub(self.room.start)?;
        // The padding's own id and length take four bytes.
        let padding = header.checked_sub(HEADER_BYTES + self.name.len() as u64 + 4)?;
        let fits = start.is_multiple_of(TORCH_ALIGNMENT) && padding < TORCH_ALIGNMENT + zip64_field;
        (fits && self.flags & HAS_DESCRIPTOR != 0).then_some(start..end)
    }
}

/// Where the data of each entry lies. A whole model has hundreds, too many to ask a hub for one by
/// one, so there torch's own layout stands in for the headers wherever it fits.
pub fn locate<'k>(
    file: &File,
    entries: &BTreeMap<&'k str, &Entry>,
    is_laid_out_by_torch: bool,
) -> Parsed<BTreeMap<&'k str, Range<u64>>> {
    let by_layout = is_laid_out_by_torch && entries.len() > FEW_HEADERS;
    let mut places = BTreeMap::new();
    let mut unplaced = Vec::new();
    for (key, entry) in entries {
        entry.require_plain()?;
        match entry.place_by_layout().filter(|_| by_layout) {
            Some(place) => drop(places.insert(*key, place)),
            None => unplaced.push((*key, *entry)),
        }
    }
    at_most(ZIP_HEADERS, unplaced.len())?;
    let found = threads::map(&unplaced, |(_, entry)| entry.place_by_header(file));
    for ((key, _), place) in unplaced.into_iter().zip(found) {
        places.insert(key, place?);
    }
    Ok(places)
}

/// Of the name and the extra fields that follow these bytes of a local header.
fn header_lengths(bytes: &[u8]) -> Parsed<(u64, u64)> {
    let mut header = Cursor::new(bytes, "zip entry header");
    header.signature(SIGNATURE)?;
    header.take(22)?; // What the directory also says.
    Ok((header.number(2)?, header.number(2)?))
}

fn extra_field(fields: &[u8], wanted: u64) -> Option<&[u8]> {
    let mut fields = Cursor::new(fields, "extra field");
    loop {
        let id = fields.number(2).ok()?;
        let field = fields.counted(2).ok()?;
        if id == wanted {
            return Some(field);
        }
    }
}

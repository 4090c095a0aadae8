//! The header of a safetensors file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use safetensors::tensor::Metadata;

use crate::checkpoint::conversion::Conversion;
use crate::checkpoint::fault::{Fault, damaged, too_large};
use crate::checkpoint::tensors::{Listing, TensorInfo};
use crate::error::Error;
use crate::finding::{Finding, Side};
use crate::source::Source;
use crate::support::bounded::JsonExtent;
use crate::support::limits::{ALL_HEADER_BYTES, AXES, HEADER_BYTES, NAME_BYTES, TENSORS};
use crate::support::sniff::{self, UNFINISHED};
use crate::support::threads;

/// The first read is a guess at the header's length, which is enough for about 130 tensors.
const MOST_GUESSED_BYTES: u64 = 16 << 10;
/// The guess may run on into the weights, so it is never more than this part of the file.
const GUESSED_PART: u64 = 128;
const MOST_PREFETCHED_FILES: usize = 1024;
/// Enough to tell a pointer or an error from weights.
const TELLING_BYTES: u64 = 64;

/// The first bytes of a file, with all of its header if it has one. Absent once the headers that
/// are read together are over their limit.
type Opening = Result<Option<Vec<u8>>, Error>;

pub struct Headers<'a> {
    side: Side,
    source: &'a Source,
    /// A failure counts only if the checkpoint turns out to use the file.
    prefetched: BTreeMap<String, Opening>,
}

fn opening(source: &Source, file: &str, total: &AtomicU64) -> Opening {
    let size = source.size(file).unwrap_or(0);
    let guess = (size / GUESSED_PART).clamp(8, MOST_GUESSED_BYTES).min(size);
    let mut bytes = source.read_range(file, 0..guess)?;
    let length = bytes.first_chunk().copied().map(u64::from_le_bytes);
    let end = match length.filter(|length| *length > 0 && HEADER_BYTES.allows(*length)) {
        Some(length) if 8 + length <= size => 8 + length,
        Some(_) => guess,
        None => size.min(TELLING_BYTES),
    };
    if !ALL_HEADER_BYTES.allows(total.fetch_add(end, Ordering::Relaxed) + end) {
        return Ok(None);
    }
    bytes.extend(source.read_range(file, guess..guess.max(end))?);
    Ok(Some(bytes))
}

/// The JSON of the header that `opening` holds, in a file of `size` bytes.
fn json_in(opening: &[u8], size: u64) -> Result<&[u8], String> {
    let Some((prefix, rest)) = opening.split_first_chunk() else {
        return Err(format!("{UNFINISHED}: it has only {size} bytes"));
    };
    let length = u64::from_le_bytes(*prefix);
    if length == 0 || !HEADER_BYTES.allows(length) {
        return Err(match (sniff::likely(opening), rest) {
            (Some(what), _) => what.to_owned(),
            (None, [b'{', ..]) if length > 0 => HEADER_BYTES.refusal(),
            (None, _) => "it is not a safetensors file".to_owned(),
        });
    }
    rest.get(..length as usize)
        .ok_or_else(|| format!("{UNFINISHED}: it ends inside its header"))
}

/// The tensors of a file of `size` bytes that begins with `opening`.
pub fn list(opening: &[u8], size: u64, shard: usize) -> Result<Listing, String> {
    let json = json_in(opening, size)?;
    JsonExtent::of(json).check()?;
    let metadata: Metadata =
        serde_json::from_slice(json).map_err(|cause| format!("its header is invalid: {cause}"))?;
    let start = 8 + json.len() as u64;
    let expected = start.saturating_add(metadata.data_len() as u64);
    if expected != size {
        let fault = if size < expected {
            UNFINISHED
        } else {
            "it is too long"
        };
        return Err(format!(
            "{fault}: it has {size} bytes, and its header describes {expected}"
        ));
    }
    let describe = |(name, info): (String, &safetensors::tensor::TensorInfo)| {
        NAME_BYTES.check(name.len())?;
        AXES.check(info.shape.len())?;
        let (from, to) = info.data_offsets;
        let info = TensorInfo {
            conversion: Conversion::NONE,
            dtype: info.dtype.into(),
            shape: info.shape.clone(),
            shard,
            bytes: start + from as u64..start + to as u64,
        };
        Ok((name, info))
    };
    metadata.tensors().into_iter().map(describe).collect()
}

impl<'a> Headers<'a> {
    /// Reads the headers of the remote files that look like shards, without waiting for the index.
    pub fn prefetch(side: Side, source: &'a Source) -> Self {
        let files: Vec<&str> = source
            .top_level_names()
            .filter(|_| !source.is_folder())
            // Mistral's own layout is a second copy of the same weights.
            .filter(|name| name.ends_with(".safetensors") && !name.starts_with("consolidated"))
            .take(MOST_PREFETCHED_FILES)
            .collect();
        let total = AtomicU64::new(0);
        let read = |file: &&str| ((*file).to_owned(), opening(source, file, &total));
        Self {
            side,
            source,
            prefetched: threads::map_requests(&files, read).into_iter().collect(),
        }
    }

    /// The tensors of each file, given with its number. They are counted before any is listed.
    pub fn listings(&self, files: &[(usize, &String)]) -> Result<Vec<Listing>, Fault> {
        let total = AtomicU64::new(0);
        let read = |(_, file): &(usize, &String)| match self.prefetched.get(*file) {
            Some(Ok(Some(bytes))) => Ok(Some(Cow::Borrowed(&bytes[..]))),
            Some(Err(error)) => Err(error.clone()),
            _ => Ok(opening(self.source, file, &total)?.map(Cow::Owned)),
        };
        let openings: Result<Option<Vec<Cow<[u8]>>>, Error> =
            threads::map(files, read).into_iter().collect();
        let openings = openings?.ok_or_else(|| too_large(self.side, ALL_HEADER_BYTES))?;

        let count = |opening: &Cow<[u8]>| JsonExtent::of(json_in(opening, 0).unwrap_or(&[])).items;
        if !TENSORS.allows(openings.iter().map(count).sum::<usize>()) {
            return Err(too_large(self.side, TENSORS).into());
        }
        let jobs: Vec<_> = files.iter().zip(openings).collect();
        let listings = threads::map_on_cores(&jobs, |((shard, file), opening)| {
            let size = self.source.size(file).unwrap_or(0);
            list(opening, size, *shard).map_err(|cause| damaged(self.side, file, &cause))
        });
        Ok(listings.into_iter().collect::<Result<_, Finding>>()?)
    }
}

//! The header of a safetensors file.

use std::collections::BTreeMap;

use safetensors::tensor::Metadata;

use super::{Fault, Reader, damaged, impostor};
use crate::error::Error;
use crate::source::Source;
use crate::support::threads;

/// The limit of the safetensors crate.
const MOST_HEADER_BYTES: u64 = 100_000_000;
/// The first read is a guess at the header's length, which is enough for about 130 tensors.
const MOST_GUESSED_BYTES: u64 = 16 << 10;
/// The guess may run on into the weights, so it is never more than this part of the file.
const GUESSED_PART: u64 = 128;
const MOST_PREFETCHED_FILES: usize = 1024;

/// The opening of each file. A failure counts only if the checkpoint turns out to use the file.
pub type Prefetched = BTreeMap<String, Result<Vec<u8>, Error>>;

/// Reads the headers of the files that look like shards, without waiting for the index.
pub fn prefetch(source: &Source) -> Prefetched {
    let files: Vec<&str> = (source.top_level_names())
        // Mistral's own layout is a second copy of the same weights.
        .filter(|name| name.ends_with(".safetensors") && !name.starts_with("consolidated"))
        .take(MOST_PREFETCHED_FILES)
        .collect();
    let read = |file: &&str| ((*file).to_owned(), opening(source, file));
    threads::map_requests(&files, read).into_iter().collect()
}

/// The first bytes of a file, which hold all of its header if it has one.
fn opening(source: &Source, file: &str) -> Result<Vec<u8>, Error> {
    let size = source.size(file).unwrap_or(0);
    let guess = (size / GUESSED_PART).clamp(8, MOST_GUESSED_BYTES).min(size);
    let mut bytes = source.read_range(file, 0..guess)?;
    if let Some(length) = bytes.first_chunk().copied().map(u64::from_le_bytes)
        && length <= MOST_HEADER_BYTES
        && 8 + length <= size
    {
        bytes.extend(source.read_range(file, guess..guess.max(8 + length))?);
    }
    Ok(bytes)
}

impl Reader<'_> {
    /// Where the data starts, and the header.
    pub(super) fn header(&self, file: &str) -> Result<(u64, Metadata), Fault> {
        let source = self.source;
        let broken = |cause: &str| Fault::from(damaged(self.side, file, cause));
        let size = source.size(file).unwrap_or(0);
        let prefetched = self.headers.get(file).cloned();
        let bytes = prefetched.unwrap_or_else(|| opening(source, file))?;
        let Some(&prefix) = bytes.first_chunk() else {
            return Err(broken(&format!("it has only {size} bytes")));
        };
        let length = u64::from_le_bytes(prefix);
        if length > MOST_HEADER_BYTES {
            let cause = impostor(&prefix).unwrap_or("it is not a safetensors file");
            return Err(broken(cause));
        }
        let start = 8 + length;
        let Some(json) = bytes.get(8..start as usize) else {
            return Err(broken("it is cut short, inside its header"));
        };
        let metadata: Metadata = serde_json::from_slice(json)
            .map_err(|cause| broken(&format!("its header is invalid: {cause}")))?;
        let expected = start.saturating_add(metadata.data_len() as u64);
        if expected != size {
            let fault = if size < expected {
                "cut short"
            } else {
                "too long"
            };
            return Err(broken(&format!(
                "it is {fault}: it has {size} bytes, and its header describes {expected}"
            )));
        }
        Ok((start, metadata))
    }
}

//! Parts of a hub repository's files, for which the hub lists no digest.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::body::{self, Part};
use super::client::Ask;
use super::failure::{bad_reply, ranges_ignored};
use super::folder;
use super::listing::{Entry, MOST_BYTES_IN_MEMORY};
use super::memo::{Answer, Memo};
use super::repository::Repository;
use crate::error::Result;
use crate::support::sniff;

/// From a server that ignores Range, only the start of a file is worth reading up to.
const MOST_SKIPPED_BYTES: u64 = 1 << 20;

impl Repository {
    pub fn read_range(&self, name: &str, entry: &Entry, range: Range<u64>) -> Result<Vec<u8>> {
        let turn = self.turn(name, &range);
        let _mine = turn.lock();
        if let Some(bytes) = self.cached_range(name, entry, &range)? {
            return Ok(bytes);
        }
        let bytes = self.request_range(name, entry, &range, Some(MOST_SKIPPED_BYTES))?;
        bytes.ok_or_else(|| ranges_ignored(&self.what(name)))
    }

    pub fn try_read_range(
        &self,
        name: &str,
        entry: &Entry,
        range: Range<u64>,
    ) -> Result<Option<Vec<u8>>> {
        let turn = self.turn(name, &range);
        let _mine = turn.lock();
        match self.cached_range(name, entry, &range)? {
            Some(bytes) => Ok(Some(bytes)),
            None if !self.serves_ranges() => Ok(None),
            None => self.request_range(name, entry, &range, None),
        }
    }

    /// Whether the server has not been seen to ignore Range requests.
    pub fn serves_ranges(&self) -> bool {
        self.ranges_memo().recall().is_none()
    }

    /// Fills `buffer` from the byte `start` on, and keeps nothing. It goes on from where a connection
    /// broke, for as long as each request gets further.
    pub fn read_into(
        &self,
        name: &str,
        entry: &Entry,
        start: u64,
        buffer: &mut [u8],
    ) -> Result<()> {
        let what = self.what(name);
        let end = start + buffer.len() as u64;
        let mut filled = 0;
        while filled < buffer.len() {
            let range = start + filled as u64..end;
            let rest = RefCell::new(&mut buffer[filled..]);
            let read = |reply| body::fill(reply, entry, &range, &mut rest.borrow_mut(), &what);
            filled += self.request(name, Ask::Streamed(&body::first_and_last(&range)), read)?;
        }
        Ok(())
    }

    /// Pairs that share a model want the same bytes at once. One asks, and the others find them cached.
    fn turn(&self, name: &str, range: &Range<u64>) -> Arc<Mutex<()>> {
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        turns.retain(|_, turn| Arc::strong_count(turn) > 1);
        Arc::clone(turns.entry((name.to_owned(), range.start)).or_default())
    }

    fn cached_range(
        &self,
        name: &str,
        entry: &Entry,
        range: &Range<u64>,
    ) -> Result<Option<Vec<u8>>> {
        if let Some(digest) = &entry.digest {
            if !self.client.may_use(&self.cache.range_path(digest, range)) {
                return Ok(None);
            }
            let saved = self.cache.range(digest, range);
            if let Some(bytes) = saved.filter(|bytes| !is_suspect(range, bytes)) {
                return Ok(Some(bytes));
            }
        }
        if let Some(path) = self.cache.whole_file(&self.commit, name, entry) {
            let bytes = folder::read_range(&path, range.clone())?;
            // `check` must stay quick for weights of any size. Whoever runs them hashes them.
            let is_hashed = entry.size <= MOST_BYTES_IN_MEMORY || is_suspect(range, &bytes);
            if !is_hashed || self.has_sound_copy(name, entry)? {
                return Ok(Some(bytes));
            }
        }
        self.require_undamaged(name, entry).map(|()| None)
    }

    fn request_range(
        &self,
        name: &str,
        entry: &Entry,
        range: &Range<u64>,
        most_skipped: Option<u64>,
    ) -> Result<Option<Vec<u8>>> {
        let what = self.what(name);
        let read = |reply| body::part(reply, entry, range, most_skipped, &what);
        let bytes = match self.request(name, Ask::Part(&body::first_and_last(range)), read)? {
            Part::Served(bytes) => Some(bytes),
            Part::Ignored(bytes) => {
                // A server may well answer a request for all of a file in this way.
                if *range != (0..entry.size) {
                    self.ranges_memo().keep(Answer::IgnoresRanges);
                }
                bytes
            }
        };
        if bytes.as_ref().is_some_and(|bytes| is_suspect(range, bytes)) {
            return self.confirmed_opening(name, entry, range.end).map(Some);
        }
        if let Some((digest, bytes)) = entry.digest.as_ref().zip(bytes.as_ref()) {
            self.cache.save_range(digest, range, bytes);
            self.client
                .doubts
                .renewed(&self.cache.range_path(digest, range));
        }
        Ok(bytes)
    }

    /// Only the whole file's digest can tell a damaged upload from a faulty mirror.
    fn confirmed_opening(&self, name: &str, entry: &Entry, length: u64) -> Result<Vec<u8>> {
        if entry.size > MOST_BYTES_IN_MEMORY {
            let cause = "it begins with zeros or an error message, and not as weights do";
            return Err(bad_reply(&self.what(name), cause).help(
                "a mirror may not have the file yet, so try again; if the hub itself sends this, \
                 the upload is damaged",
            ));
        }
        let mut bytes = self.read(name, entry)?;
        bytes.truncate(length as usize);
        Ok(bytes)
    }

    fn ranges_memo(&self) -> Memo<'_> {
        self.memo("ranges")
    }
}

fn is_suspect(range: &Range<u64>, bytes: &[u8]) -> bool {
    // A safetensors file opens with a length of under 4 GiB, whose low bytes may look like text.
    let is_a_length = bytes
        .first_chunk()
        .copied()
        .map(u64::from_le_bytes)
        .is_some_and(|length| (1..1 << 32).contains(&length));
    range.start == 0 && !is_a_length && sniff::likely(bytes).is_some()
}

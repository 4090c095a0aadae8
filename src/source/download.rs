//! Downloads a weights file into the standard cache, where it appears only once it is known sound.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use indicatif::{HumanBytes, ProgressBar};
use reqwest::StatusCode;
use reqwest::blocking::Response;

use super::client::Ask;
use super::failure::{Reading, Unread, broke_off, unreachable, wrong_digest};
use super::folder::is_sound;
use super::listing::Entry;
use super::repository::Repository;
use super::{body, folder, xet};
use crate::error::{Error, Result};
use crate::support::{progress, text};

enum Arrival {
    OfferedThroughXet,
    /// The file is on disk up to this byte.
    Until(u64),
}

impl Repository {
    /// The whole file on disk, checked against the hub's digest whether it was cached or not.
    pub fn fetch(&self, name: &str, entry: &Entry) -> Result<PathBuf> {
        let path = self.cache.file(&self.commit, name);
        if self.has_sound_copy(name, entry)? {
            return Ok(path);
        }
        self.require_undamaged(name, entry)?;
        self.not_cached(name)?;

        let blob = entry.digest.as_ref().map(|digest| self.cache.blob(digest));
        let place = blob.as_ref().unwrap_or(&path);
        let lock = entry.digest.as_ref().and_then(|d| self.cache.lock(d));
        // Another commit may have the same file, or another process may just have fetched it.
        if !is_sound(place, entry)? {
            self.cache.discard(&self.commit, name);
            let _ = fs::remove_file(place);
            self.download(name, entry, place, lock)?;
        }
        if let Some(digest) = &entry.digest {
            self.cache
                .link(&self.commit, name, digest)
                .map_err(|cause| Error::disk("write to", &path, cause))?;
        }
        self.note_sound(name);
        Ok(path)
    }

    /// What an earlier run has left is kept and added to, since the digest will show if it is wrong.
    fn download(&self, name: &str, entry: &Entry, place: &Path, lock: Option<File>) -> Result<()> {
        let what = self.what(name);
        let partial = place.with_added_extension("partial");
        if lock.is_some() && !partial.exists() {
            // Left by a download through Xet, which cannot resume, or by the Python client.
            let _ = fs::rename(place.with_added_extension("incomplete"), &partial);
        }
        let mut stored = folder::entry(&partial).map_or(0, |left| left.size);
        if entry.digest.is_none() || stored > entry.size {
            stored = 0;
        }
        loop {
            let bar = announce(&what, stored..entry.size);
            let arrival = self.receive(name, stored..entry.size, &partial, &bar)?;
            if let Arrival::OfferedThroughXet = arrival {
                let _ = fs::remove_file(&partial);
                // hf-hub takes the same lock.
                drop(lock);
                xet::download(self, name, &bar)?;
                if is_sound(place, entry)? {
                    return Ok(());
                }
                self.cache.discard(&self.commit, name);
                return Err(wrong_digest(&what));
            }
            if is_sound(&partial, entry)? {
                return fs::rename(&partial, place).map_err(|e| Error::disk("write to", place, e));
            }
            let _ = fs::remove_file(&partial);
            if std::mem::take(&mut stored) == 0 {
                self.doubt_the_listing();
                return Err(wrong_digest(&what));
            }
        }
    }

    /// Goes on from where the connection broke, for as long as each request gets further.
    fn receive(
        &self,
        name: &str,
        missing: Range<u64>,
        path: &Path,
        bar: &ProgressBar,
    ) -> Result<Arrival> {
        let what = self.what(name);
        let url = self.url(name)?;
        let mut stored = missing.start;
        let size = missing.end;
        if stored > 0 && stored == size {
            return Ok(Arrival::Until(size));
        }
        loop {
            let rest = (stored > 0).then(|| body::first_and_last(&(stored..size)));
            let ask = rest.as_deref().map_or(Ask::WholeOrXet, Ask::Part);
            let read = |reply| {
                if stored == 0 && self.client.offers_xet(&reply) {
                    Ok(Arrival::OfferedThroughXet)
                } else {
                    save(reply, stored..size, path, bar, &what)
                }
            };
            match self.client.get(&url, ask, &what, read)? {
                Arrival::Until(end) if end < size => stored = end,
                arrival => return Ok(arrival),
            }
        }
    }
}

fn announce(what: &str, missing: Range<u64>) -> ProgressBar {
    let bar = progress::bytes(&format!("downloading {what}"), missing.end);
    bar.set_position(missing.start);
    if bar.is_hidden() {
        let size = HumanBytes(missing.end);
        let line = match missing.start {
            0 => format!("downloading {what} ({size})"),
            stored => format!(
                "downloading {what} ({size}), resuming at {}",
                HumanBytes(stored)
            ),
        };
        progress::log(&text::printable(&line));
    }
    bar
}

fn save(
    mut response: Response,
    missing: Range<u64>,
    path: &Path,
    bar: &ProgressBar,
    what: &str,
) -> Reading<Arrival> {
    let mut end = missing.start;
    let size = missing.end;
    body::refuse_a_page(&response, what)?;
    if end > 0 && response.status() == StatusCode::PARTIAL_CONTENT {
        body::require_range(&response, &missing, size, what)?;
    } else {
        // A server that ignores Range sends again what is already stored.
        body::require_length(&response, size, what)?;
        io::copy(&mut (&mut response).take(end), &mut io::sink())
            .map_err(|cause| broke_off(what, &cause))?;
    }
    let unwritable = |cause| Error::disk("write to", path, cause);
    let _ = path.parent().map(fs::create_dir_all);
    let opened = File::options()
        .write(true)
        .create(true)
        .truncate(end == 0)
        .open(path);
    let mut file = opened.map_err(unwritable)?;
    file.seek(SeekFrom::Start(end)).map_err(unwritable)?;
    let mut body = response.take(size - end);
    let mut buffer = vec![0; 1 << 18];
    // Not `io::copy`, whose error would not say whether the network or the disk failed.
    let cause = loop {
        match body.read(&mut buffer) {
            Ok(0) => break io::ErrorKind::UnexpectedEof.into(),
            Ok(count) => {
                file.write_all(&buffer[..count]).map_err(unwritable)?;
                end += count as u64;
                bar.set_position(end);
            }
            Err(cause) => break cause,
        }
    };
    if end > missing.start || end == size {
        return Ok(Arrival::Until(end));
    }
    let help = "the download broke off; run it again to resume, or allow longer with HF_HUB_DOWNLOAD_TIMEOUT";
    Err(Unread::BrokeOff(unreachable(what, &cause).help(help)))
}

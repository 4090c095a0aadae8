//! Downloads a weights file into the standard cache, where it appears only once it is known sound.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use indicatif::{HumanBytes, ProgressBar};
use reqwest::StatusCode;
use reqwest::blocking::Response;

use super::client::Ask;
use super::failure::{Reading, Unread, unreachable, wrong_digest};
use super::repository::Repository;
use super::{Entry, body, folder, xet};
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
        if is_sound(&path, entry)? {
            return Ok(path);
        }
        if path.exists() && self.client.settings.offline {
            let message = format!("the cached {} is damaged", self.what(name));
            return Err(Error::environment(message).help("run online to download it again"));
        }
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
            (self.cache.link(&self.commit, name, digest))
                .map_err(|cause| Error::disk("write to", &path, cause))?;
        }
        Ok(path)
    }

    fn download(&self, name: &str, entry: &Entry, place: &Path, lock: Option<File>) -> Result<()> {
        let what = self.what(name);
        let partial = place.with_added_extension("partial");
        let bar = announce(&what, entry.size);
        let require_sound = |path: &Path| match is_sound(path, entry)? {
            true => Ok(()),
            false => Err(wrong_digest(&what)),
        };
        let received = self.receive(name, entry.size, &partial, &bar);
        if let Ok(Arrival::OfferedThroughXet) = received {
            // hf-hub takes the same lock.
            drop(lock);
            xet::download(self, name, &bar)?;
            return require_sound(place).inspect_err(|_| self.cache.discard(&self.commit, name));
        }
        let rename =
            |()| fs::rename(&partial, place).map_err(|e| Error::disk("write to", place, e));
        let outcome = received
            .and_then(|_| require_sound(&partial))
            .and_then(rename);
        let _ = fs::remove_file(&partial);
        outcome
    }

    /// Goes on from where the connection broke, for as long as each request gets further.
    fn receive(&self, name: &str, size: u64, path: &Path, bar: &ProgressBar) -> Result<Arrival> {
        let (what, url) = (self.what(name), self.url(name)?);
        let mut stored = 0;
        loop {
            let rest = (stored > 0).then(|| body::first_and_last(&(stored..size)));
            let ask = rest.as_deref().map_or(Ask::WholeOrXet, Ask::Part);
            let read = |reply| match stored == 0 && self.client.offers_xet(&reply) {
                true => Ok(Arrival::OfferedThroughXet),
                false => save(reply, stored..size, path, bar, &what),
            };
            match self.client.get(&url, ask, &what, read)? {
                Arrival::Until(end) if end < size => stored = end,
                arrival => return Ok(arrival),
            }
        }
    }
}

fn is_sound(path: &Path, entry: &Entry) -> Result<bool> {
    if folder::entry(path).is_none_or(|found| found.size != entry.size) {
        return Ok(false);
    }
    match &entry.digest {
        Some(digest) => folder::hashing(path, |file| digest.matches(entry.size, file)),
        None => Ok(true),
    }
}

fn announce(what: &str, size: u64) -> ProgressBar {
    let bar = progress::bytes(&format!("downloading {what}"), size);
    if bar.is_hidden() {
        let line = format!("downloading {what} ({})", HumanBytes(size));
        progress::log(&text::printable(&line));
    }
    bar
}

fn save(
    response: Response,
    missing: Range<u64>,
    path: &Path,
    bar: &ProgressBar,
    what: &str,
) -> Reading<Arrival> {
    let size = missing.end;
    let mut end = if missing.start > 0 && response.status() == StatusCode::PARTIAL_CONTENT {
        body::require_range(&response, &missing, size, what)?;
        missing.start
    } else {
        body::require_length(&response, size, what)?;
        0
    };
    let unwritable = |cause| Error::disk("write to", path, cause);
    let _ = path.parent().map(fs::create_dir_all);
    let opened = (File::options().write(true).create(true).truncate(end == 0)).open(path);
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
    let help = "the download broke off; try again, or allow longer with HF_HUB_DOWNLOAD_TIMEOUT";
    Err(Unread::BrokeOff(unreachable(what, &cause).help(help)))
}

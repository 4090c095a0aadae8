//! A hub repository at one commit, read through the cache.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::cache::RepoCache;
use super::client::{Client, bad_reply};
use super::download::download;
use super::{Entry, Listing, folder};
use crate::error::{Error, Result};
use crate::pair::{RepoId, is_commit};

pub struct Repository {
    pub repo: RepoId,
    pub commit: String,
    /// False when only the cached files are known, so that an absent one proves nothing.
    pub fully_listed: bool,
    client: Arc<Client>,
    cache: RepoCache,
}

impl Repository {
    /// Resolves `revision`, once: every later request names the commit.
    pub fn open(client: &Arc<Client>, repo: &RepoId, revision: &str) -> Result<(Self, Listing)> {
        let cache = RepoCache::new(&client.settings.cache, repo);
        let offline = client.settings.offline;
        let commit = if is_commit(revision) {
            revision.to_owned()
        } else if let Some(commit) = cache.commit(revision).filter(|_| offline) {
            commit
        } else {
            client.commit(repo, revision)?
        };

        let (listing, fully_listed) = if let Some(listing) = cache.listing(&commit) {
            (listing, true)
        } else if offline && let Some(listing) = cache.snapshot_listing(&commit) {
            (listing, false)
        } else {
            let listing = client.listing(repo, &commit)?;
            cache.save_listing(&commit, &listing);
            (listing, true)
        };
        if revision != commit {
            cache.save_commit(revision, &commit);
        }
        let repository = Self {
            repo: repo.clone(),
            commit,
            fully_listed,
            client: Arc::clone(client),
            cache,
        };
        Ok((repository, listing))
    }

    /// A whole small file. Only bytes that have the listed digest are returned or cached.
    pub fn read(&self, name: &str, entry: &Entry) -> Result<Vec<u8>> {
        let sound = |bytes: &[u8]| {
            (entry.digest.as_ref()).is_none_or(|d| d.matches(entry.size, bytes).unwrap_or(false))
        };
        let cached = self.cache.whole_file(&self.commit, name, entry);
        if let Some(bytes) = cached.and_then(|path| fs::read(path).ok())
            && sound(&bytes)
        {
            return Ok(bytes);
        }
        let bytes = self.request(name, entry, 0..entry.size)?;
        if !sound(&bytes) {
            return Err(self.wrong_digest(name));
        }
        if let Some(digest) = &entry.digest {
            self.cache.save_file(&self.commit, name, digest, &bytes);
        }
        Ok(bytes)
    }

    pub fn read_range(&self, name: &str, entry: &Entry, range: Range<u64>) -> Result<Vec<u8>> {
        let digest = entry.digest.as_ref();
        if let Some(bytes) = digest.and_then(|digest| self.cache.range(digest, &range)) {
            return Ok(bytes);
        }
        if let Some(path) = self.cache.whole_file(&self.commit, name, entry) {
            return folder::read_range(&path, range);
        }
        let bytes = self.request(name, entry, range.clone())?;
        if let Some(digest) = digest {
            self.cache.save_range(digest, &range, &bytes);
        }
        Ok(bytes)
    }

    /// The whole file on disk, checked against the hub's digest whether it was cached or not.
    pub fn fetch(&self, name: &str, entry: &Entry) -> Result<PathBuf> {
        if let Some(path) = self.verified(name, entry)? {
            return Ok(path);
        }
        if self.cache.file(&self.commit, name).exists() && self.client.settings.offline {
            let message = format!("the cached {name} of {} is damaged", self.repo);
            return Err(Error::environment(message).help("run online to download it again"));
        }
        // A second try, because the first may only link to a damaged blob that was already there.
        for _ in 0..2 {
            self.cache.discard(&self.commit, name);
            download(&self.client, &self.repo, &self.commit, name, entry.size)?;
            if let Some(path) = self.verified(name, entry)? {
                return Ok(path);
            }
        }
        self.cache.discard(&self.commit, name);
        Err(self.wrong_digest(name))
    }

    fn verified(&self, name: &str, entry: &Entry) -> Result<Option<PathBuf>> {
        let Some(path) = self.cache.whole_file(&self.commit, name, entry) else {
            return Ok(None);
        };
        let sound = match &entry.digest {
            Some(digest) => folder::hashing(&path, |file| digest.matches(entry.size, file))?,
            None => true,
        };
        Ok(sound.then_some(path))
    }

    fn request(&self, name: &str, entry: &Entry, range: Range<u64>) -> Result<Vec<u8>> {
        let place = (&self.repo, self.commit.as_str());
        self.client.bytes(place, name, entry.size, range)
    }

    fn wrong_digest(&self, name: &str) -> Error {
        let what = format!("{name} of {}", self.repo);
        bad_reply(&what, "it does not have the digest that the hub lists")
    }

    pub fn not_cached(&self, name: &str) -> Result<()> {
        (self.client).require_online(&format!("{name} of {}", self.repo))
    }
}

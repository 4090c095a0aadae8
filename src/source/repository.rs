//! A hub repository at one commit, read through the cache.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use reqwest::Url;
use reqwest::blocking::Response;

use super::body::{self, Part};
use super::cache::RepoCache;
use super::client::{Ask, Client};
use super::failure::{Reading, ranges_ignored, wrong_digest};
use super::memo::{Answer, Memo};
use super::revision::{Freshness, Resolver};
use super::{Entry, Listing, folder};
use crate::error::{Error, Result};
use crate::pair::RepoId;

/// From a server that ignores Range, only the start of a file is worth reading up to.
const MOST_SKIPPED_BYTES: u64 = 1 << 20;

pub struct Repository {
    pub repo: RepoId,
    pub commit: String,
    /// False when only the cached files are known, so that an absent one proves nothing.
    pub fully_listed: bool,
    pub client: Arc<Client>,
    pub cache: RepoCache,
    freshness: Freshness,
    /// Where the hub's redirects led for each file. They are signed, so they are never stored.
    addresses: Mutex<BTreeMap<String, Url>>,
}

impl Repository {
    /// Resolves `revision`, once: every later request names the commit.
    pub fn open(
        client: &Arc<Client>,
        repo: &RepoId,
        revision: &str,
        freshness: Freshness,
    ) -> Result<(Self, Listing)> {
        let cache = RepoCache::new(&client.settings.cache, repo);
        let resolver = Resolver {
            client,
            cache: &cache,
            repo,
            revision,
        };
        let resolved = resolver.resolve(freshness)?;
        let repository = Self {
            repo: repo.clone(),
            commit: resolved.commit,
            fully_listed: resolved.fully_listed,
            client: Arc::clone(client),
            cache,
            freshness,
            addresses: Mutex::default(),
        };
        Ok((repository, resolved.listing))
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
        let what = self.what(name);
        let bytes = self.request(name, Ask::Whole, |reply| body::whole(reply, entry, &what))?;
        if !sound(&bytes) {
            return Err(wrong_digest(&what));
        }
        if let Some(digest) = &entry.digest {
            self.cache.save_file(&self.commit, name, digest, &bytes);
        }
        Ok(bytes)
    }

    pub fn read_range(&self, name: &str, entry: &Entry, range: Range<u64>) -> Result<Vec<u8>> {
        if let Some(bytes) = self.cached_range(name, entry, &range) {
            return bytes;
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
        match self.cached_range(name, entry, &range) {
            Some(bytes) => bytes.map(Some),
            None if self.ranges_memo().recall().is_some() => Ok(None),
            None => self.request_range(name, entry, &range, None),
        }
    }

    /// Fails if only a download could give the file's digest.
    pub fn require_digest(&self, name: &str, entry: &Entry) -> Result<()> {
        if entry.digest.is_none() && self.cache.whole_file(&self.commit, name, entry).is_none() {
            return Err(Error::unavailable(format!(
                "the hub hides the digest of {}, as it does for a gated repository",
                self.what(name)
            )));
        }
        Ok(())
    }

    /// Whether the Python client's listing shows that the commit has no such file, nor an uncached
    /// one of its kind that could stand in for it, as a shard does for `model.safetensors`.
    pub fn lacks(&self, name: &str) -> bool {
        let kind = Path::new(name).extension();
        self.cache.tree(&self.commit).is_some_and(|tree| {
            let mut alike = tree.keys().filter(|n| Path::new(n).extension() == kind);
            !tree.contains_key(name) && alike.all(|n| self.cache.file(&self.commit, n).exists())
        })
    }

    pub fn not_cached(&self, name: &str) -> Result<()> {
        self.client.require_online(&self.what(name))
    }

    pub fn what(&self, name: &str) -> String {
        format!("{name} of {}", self.repo)
    }

    pub fn url(&self, name: &str) -> Result<Url> {
        let route = [&*self.repo.owner, &self.repo.name, "resolve", &self.commit];
        self.client.url(route.into_iter().chain(name.split('/')))
    }

    fn cached_range(
        &self,
        name: &str,
        entry: &Entry,
        range: &Range<u64>,
    ) -> Option<Result<Vec<u8>>> {
        let saved = (entry.digest.as_ref()).and_then(|digest| self.cache.range(digest, range));
        saved.map(Ok).or_else(|| {
            let path = self.cache.whole_file(&self.commit, name, entry)?;
            Some(folder::read_range(&path, range.clone()))
        })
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
        if let Some((digest, bytes)) = entry.digest.as_ref().zip(bytes.as_ref()) {
            self.cache.save_range(digest, range, bytes);
        }
        Ok(bytes)
    }

    /// Goes straight to where the file was last found, and through the hub if that has expired.
    fn request<T>(&self, name: &str, ask: Ask, read: impl Fn(Response) -> Reading<T>) -> Result<T> {
        let addresses = || (self.addresses.lock()).unwrap_or_else(PoisonError::into_inner);
        let (what, url) = (self.what(name), self.url(name)?);
        let known = addresses().get(name).cloned();
        if let Some(address) = known.filter(|address| *address != url)
            && let Ok(value) = self.client.get(&address, ask, &what, &read)
        {
            return Ok(value);
        }
        let through_hub = || {
            self.client.get(&url, ask, &what, |reply| {
                addresses().insert(name.to_owned(), reply.url().clone());
                read(reply)
            })
        };
        match self.freshness {
            Freshness::Confirmed | Freshness::Current => through_hub(),
            Freshness::Remembered => {
                (self.memo(&format!("file {} {name}", self.commit))).unless_refused(through_hub)
            }
        }
    }

    fn ranges_memo(&self) -> Memo<'_> {
        self.memo("ranges")
    }

    fn memo(&self, question: &str) -> Memo<'_> {
        Memo::new(&self.cache, &self.client.settings, question)
    }
}

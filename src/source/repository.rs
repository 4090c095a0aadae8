//! A hub repository at one commit, read through the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use reqwest::Url;
use reqwest::blocking::Response;

use super::body;
use super::cache::RepoCache;
use super::client::{Ask, Client};
use super::doubts::Doubts;
use super::failure::{Reading, Unread, damaged_in_the_cache, wrong_digest};
use super::folder;
use super::listing::{Entry, Listing};
use super::memo::Memo;
use super::revision::{Freshness, Resolver};
use crate::error::{Error, Result};
use crate::pair::RepoId;
use crate::support::text;

type Turn = Arc<Mutex<()>>;

pub struct Repository {
    pub repo: RepoId,
    pub commit: String,
    /// False when only the cached files are known, so that an absent one proves nothing.
    pub fully_listed: bool,
    /// Whether it is gated or private, or not known to be neither.
    pub is_restricted: bool,
    pub client: Arc<Client>,
    pub cache: RepoCache,
    freshness: Freshness,
    /// Where the hub's redirects led for each file. They are signed, so they are never stored.
    addresses: Mutex<BTreeMap<String, Url>>,
    /// The cached files that have been hashed and found sound, since that is slow for weights.
    sound: Mutex<BTreeSet<String>>,
    /// The ranges that are being read, by file and first byte.
    pub(super) turns: Mutex<BTreeMap<(String, u64), Turn>>,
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
            is_restricted: resolved.is_restricted.unwrap_or_else(|| !cache.is_public()),
            client: Arc::clone(client),
            cache,
            freshness,
            addresses: Mutex::default(),
            sound: Mutex::default(),
            turns: Mutex::default(),
        };
        Ok((repository, resolved.listing))
    }

    /// A whole small file. Only bytes that have the listed digest are returned or cached.
    pub fn read(&self, name: &str, entry: &Entry) -> Result<Vec<u8>> {
        let sound = |bytes: &[u8]| {
            entry
                .digest
                .as_ref()
                .is_none_or(|d| d.matches(entry.size, bytes).unwrap_or(false))
        };
        let cached = self.cache.whole_file(&self.commit, name, entry);
        if let Some(bytes) = cached.and_then(|path| fs::read(path).ok())
            && sound(&bytes)
        {
            return Ok(bytes);
        }
        self.require_undamaged(name, entry)?;
        let what = self.what(name);
        let bytes = self.request(name, Ask::Whole, |reply| body::whole(reply, entry, &what))?;
        if !sound(&bytes) {
            self.doubt_the_listing();
            return Err(wrong_digest(&what));
        }
        if let Some(digest) = &entry.digest {
            self.cache.save_file(&self.commit, name, digest, &bytes);
        }
        Ok(bytes)
    }

    /// Whether the whole file is in the cache, with the hub's digest.
    pub fn has_sound_copy(&self, name: &str, entry: &Entry) -> Result<bool> {
        let mut sound = self.sound.lock().unwrap_or_else(PoisonError::into_inner);
        if !sound.contains(name) && folder::is_sound(&self.cache.file(&self.commit, name), entry)? {
            sound.insert(name.to_owned());
        }
        Ok(sound.contains(name))
    }

    /// When a reply is at odds with the listing, either may be the wrong one.
    pub fn doubt_the_listing(&self) {
        Doubts::raise_for(&self.cache.listing_path(&self.commit));
    }

    pub fn note_sound(&self, name: &str) {
        self.sound
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.to_owned());
    }

    /// Offline, the cached file is all that there is, and all that an engine here would load.
    pub fn require_undamaged(&self, name: &str, entry: &Entry) -> Result<()> {
        let is_relied_on =
            self.client.settings.offline && self.cache.file(&self.commit, name).exists();
        if is_relied_on && !self.has_sound_copy(name, entry)? {
            Err(damaged_in_the_cache(&self.what(name)))
        } else {
            Ok(())
        }
    }

    /// Offline, an engine loads whatever lies in the snapshot's folder.
    pub fn require_nothing_added(
        &self,
        listing: &Listing,
        skip: &dyn Fn(&str) -> bool,
    ) -> Result<()> {
        let snapshot = self.cache.file(&self.commit, "");
        if !self.client.settings.offline || !snapshot.is_dir() {
            return Ok(());
        }
        let mut added = folder::walk(&snapshot, skip)?;
        added.retain(|name| !listing.contains_key(name) && !name.contains(".partial"));
        if added.is_empty() {
            return Ok(());
        }
        let message = format!(
            "the cached {}@{:.7} has files that are not of that commit: {}",
            self.repo,
            self.commit,
            text::some_of(&added)
        );
        Err(Error::environment(message).help(format!("remove them from {}", snapshot.display())))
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

    /// Goes straight to where the file was last found, and through the hub if that has expired.
    pub fn request<T>(
        &self,
        name: &str,
        ask: Ask,
        read: impl Fn(Response) -> Reading<T>,
    ) -> Result<T> {
        let addresses = || {
            self.addresses
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let what = self.what(name);
        let url = self.url(name)?;
        let known = addresses().get(name).cloned();
        if let Some(address) = known.filter(|address| *address != url)
            && let Ok(value) = self.client.get(&address, ask, &what, &read)
        {
            return Ok(value);
        }
        let through_hub = || {
            self.client.get(&url, ask, &what, |reply| {
                addresses().insert(name.to_owned(), reply.url().clone());
                read(reply).inspect_err(|unread| {
                    if let Unread::Unusable(_) = unread {
                        self.doubt_the_listing();
                    }
                })
            })
        };
        match self.freshness {
            Freshness::Confirmed | Freshness::Renewed | Freshness::Current => through_hub(),
            Freshness::Remembered => self
                .memo(&format!("file {} {name}", self.commit))
                .unless_refused(through_hub),
        }
    }

    pub fn memo(&self, question: &str) -> Memo<'_> {
        Memo::new(&self.cache, &self.client.settings, question)
    }
}

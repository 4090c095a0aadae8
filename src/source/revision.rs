//! From a revision to a commit and its listing, with as few requests as the cache allows.

use super::api;
use super::cache::RepoCache;
use super::client::Client;
use super::listing::Listing;
use super::memo::{Answer, Memo};
use crate::error::Result;
use crate::pair::{RepoId, is_commit, is_short_commit};

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// The hub is asked even about a commit that is cached, since it may have been deleted.
    Confirmed,
    /// As `Confirmed`, but a cached commit will do if the hub does not answer for it.
    Renewed,
    /// The hub is asked about whatever can change.
    Current,
    /// Its answers of the last day will do, refusals too.
    Remembered,
}

pub struct Resolved {
    pub commit: String,
    pub listing: Listing,
    /// False when only the cached files are known, so that an absent one proves nothing.
    pub fully_listed: bool,
    /// Whether it is gated or private, if the hub was asked.
    pub is_restricted: Option<bool>,
}

pub struct Resolver<'a> {
    pub client: &'a Client,
    pub cache: &'a RepoCache,
    pub repo: &'a RepoId,
    pub revision: &'a str,
}

impl Resolver<'_> {
    pub fn resolve(&self, freshness: Freshness) -> Result<Resolved> {
        let must_ask = matches!(freshness, Freshness::Confirmed | Freshness::Renewed)
            && !self.client.settings.offline;
        if !must_ask && let Some(resolved) = self.cached() {
            return Ok(resolved);
        }
        let question = format!("revision {}", self.revision);
        let memo = Memo::new(self.cache, &self.client.settings, &question);
        let resolved = match freshness {
            Freshness::Confirmed | Freshness::Current => self.ask(freshness)?,
            Freshness::Renewed => self
                .ask(Freshness::Confirmed)
                .or_else(|e| self.cached().ok_or(e))?,
            Freshness::Remembered => match self.remembered(&memo) {
                Some(resolved) => return Ok(resolved),
                None => memo.unless_refused(|| self.ask(freshness))?,
            },
        };
        memo.keep(Answer::Commit(resolved.commit.clone()));
        Ok(resolved)
    }

    /// What holds for good, or offline whatever there is.
    fn cached(&self) -> Option<Resolved> {
        let offline = self.client.settings.offline;
        let commit = if is_commit(self.revision) {
            self.revision.to_owned()
        } else if offline {
            self.cache
                .commit(self.revision)
                .or_else(|| self.cache.commit_beginning(self.revision))?
        } else {
            return None;
        };
        match self.listing(&commit) {
            Some(listing) if offline || is_final(&listing) => Some(fully_listed(commit, listing)),
            None if offline => Some(Resolved {
                listing: self.cache.snapshot_listing(&commit)?,
                commit,
                fully_listed: false,
                is_restricted: None,
            }),
            _ => None,
        }
    }

    fn remembered(&self, memo: &Memo) -> Option<Resolved> {
        match memo.recall()? {
            Answer::Commit(commit) if is_commit(&commit) => self
                .listing(&commit)
                .map(|listing| fully_listed(commit, listing)),
            _ => None,
        }
    }

    fn ask(&self, freshness: Freshness) -> Result<Resolved> {
        let described =
            api::describe(self.client, self.repo, self.revision).or_else(|refusal| {
                if !refusal.is_not_found || !is_short_commit(self.revision) {
                    return Err(refusal);
                }
                // The hub takes the short commits that our reports print, and some mirrors do not.
                let cached = self.cache.commit_beginning(self.revision);
                let candidate =
                    api::describe(self.client, self.repo, cached.as_deref().unwrap_or("main")).ok();
                let is_meant =
                    |commit: &str| commit.starts_with(&self.revision.to_ascii_lowercase());
                candidate
                    .filter(|found| is_meant(&found.commit))
                    .ok_or_else(|| refusal.help("give all 40 digits of the commit"))
            })?;
        let commit = described.commit;
        let cached = self
            .listing(&commit)
            .filter(|_| freshness != Freshness::Confirmed);
        let listing = match cached.filter(is_final) {
            Some(listing) => listing,
            None => {
                let paged = || api::listing(self.client, self.repo, &commit);
                let listing = described.listing.map_or_else(paged, Ok)?;
                self.cache.save_listing(&commit, &listing);
                self.client
                    .doubts
                    .renewed(&self.cache.listing_path(&commit));
                listing
            }
        };
        if let Some(name) = &described.name {
            self.cache.save_name(name);
        }
        self.cache.save_access(described.is_restricted);
        if self.revision != commit {
            self.cache.save_commit(self.revision, &commit);
        }
        Ok(Resolved {
            is_restricted: Some(described.is_restricted),
            ..fully_listed(commit, listing)
        })
    }

    fn listing(&self, commit: &str) -> Option<Listing> {
        self.cache
            .listing(commit, self.client.settings.offline)
            .filter(|_| self.client.may_use(&self.cache.listing_path(commit)))
    }
}

/// The hub hides the digests of a gated repository's weights until access is given.
fn is_final(listing: &Listing) -> bool {
    listing.values().all(|entry| entry.digest.is_some())
}

fn fully_listed(commit: String, listing: Listing) -> Resolved {
    Resolved {
        commit,
        listing,
        fully_listed: true,
        is_restricted: None,
    }
}

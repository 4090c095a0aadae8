//! The models that a bundle has brought back, in the pair's own folder.
//!
//! Repositories are laid out as in a hub cache, so that they keep their names and commits. They are
//! kept out of the shared cache, since only the bundle says that they are those commits.

use std::path::{Path, PathBuf};

use super::Hub;
use super::cache::RepoCache;
use super::listing::{Entry, Listing};
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::pair::{RESTORED_FOLDER, Reference, RepoId};
use crate::support::atomic;
use crate::support::digest::Digest;

pub struct Restored {
    pub folder: PathBuf,
}

impl Restored {
    pub fn of(pair_folder: &Path) -> Self {
        Self {
            folder: pair_folder.join(RESTORED_FOLDER),
        }
    }

    /// The folder with the model's files, if it is a repository that is held here.
    pub fn holding(&self, reference: &Reference) -> Option<PathBuf> {
        let Reference::Hub { repo, revision } = reference else {
            return None;
        };
        let commit = revision.as_deref()?;
        let is_listed = self.cache(repo).listing_path(commit).exists();
        is_listed.then(|| self.snapshot(repo, commit))
    }

    pub fn hub(&self) -> Hub {
        Hub::new(Settings::of_cache(self.folder.clone()))
    }

    pub fn snapshot(&self, repo: &RepoId, commit: &str) -> PathBuf {
        self.cache(repo).file(commit, "").components().collect()
    }

    /// Makes a snapshot count as held. Its files must all be in place.
    pub fn list<'a>(
        &self,
        repo: &RepoId,
        commit: &str,
        files: impl Iterator<Item = (&'a String, u64, &'a Digest)>,
    ) -> Result<()> {
        let entry = |(name, size, digest): (&String, u64, &Digest)| {
            let digest = Some(digest.clone());
            (name.clone(), Entry { size, digest })
        };
        let listing: Listing = files.map(entry).collect();
        let bytes = serde_json::to_vec(&listing).expect("a listing has only string keys");
        let path = self.cache(repo).listing_path(commit);
        atomic::replace(&path, &bytes).map_err(|cause| Error::disk("write", &path, cause))
    }

    fn cache(&self, repo: &RepoId) -> RepoCache {
        RepoCache::new(&self.folder, repo)
    }
}

//! The models that a bundle has brought back, in the pair's own folder.
//!
//! Repositories are laid out as in a hub cache, so that they keep their names and commits. They are
//! kept out of the shared cache, since only the bundle says that they are those commits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Hub;
use super::cache::RepoCache;
use super::listing::{Entry, Listing};
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::pair::{RESTORED_FOLDER, Reference, RepoId, is_gguf};
use crate::support::atomic;
use crate::support::digest::Digest;

/// For each name of a GGUF model that is held, its file. A commit may have others that are not.
type Ggufs = BTreeMap<String, String>;

pub struct Restored {
    pub folder: PathBuf,
}

impl Restored {
    pub fn of(pair_folder: &Path) -> Self {
        Self {
            folder: pair_folder.join(RESTORED_FOLDER),
        }
    }

    /// The folder with the model's files, or its GGUF file, if it is a repository that is held here.
    pub fn holding(&self, reference: &Reference) -> Option<PathBuf> {
        let Reference::Hub { repo, revision } = reference else {
            return None;
        };
        let commit = revision.as_deref()?;
        let ggufs: Ggufs = read(&self.ggufs_path(repo, commit));
        if let Some(file) = ggufs.get(&repo.to_string()) {
            return Some(self.snapshot(repo, commit).join(file));
        }
        let is_listed = self.cache(repo).listing_path(commit).exists();
        let is_whole = ggufs.is_empty() && repo.gguf.is_none();
        (is_listed && is_whole).then(|| self.snapshot(repo, commit))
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
        let path = self.cache(repo).listing_path(commit);
        let mut listing: Listing = files.map(entry).collect();
        if let Some(file) = listing.keys().find(|name| is_gguf(name)).cloned() {
            // The target and the draft may be two files of one commit.
            listing.extend(read::<Listing>(&path));
            let ggufs_path = self.ggufs_path(repo, commit);
            let mut ggufs: Ggufs = read(&ggufs_path);
            ggufs.insert(format!("{}:{file}", repo.whole()), file.clone());
            ggufs.insert(repo.to_string(), file);
            write(&ggufs_path, &ggufs)?;
        }
        write(&path, &listing)
    }

    fn ggufs_path(&self, repo: &RepoId, commit: &str) -> PathBuf {
        self.cache(repo)
            .listing_path(commit)
            .with_extension("ggufs.json")
    }

    fn cache(&self, repo: &RepoId) -> RepoCache {
        RepoCache::new(&self.folder, repo)
    }
}

/// Empty if there is no such file.
fn read<T: DeserializeOwned + Default>(path: &Path) -> T {
    serde_json::from_slice(&std::fs::read(path).unwrap_or_default()).unwrap_or_default()
}

fn write(path: &Path, map: &impl Serialize) -> Result<()> {
    let bytes = serde_json::to_vec(map).expect("it has only string keys");
    atomic::replace(path, &bytes).map_err(|cause| Error::disk("write", path, cause))
}

//! One repository's folder in the standard hub cache, shared with the Python client.
//!
//! Listings and byte ranges, which the standard layout has no place for, are kept in `.draftlock`
//! inside that folder, so they are saved and deleted with it. Writes are best effort: a read-only
//! cache only makes the next run slower.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Entry, Listing, folder};
use crate::pair::{RepoId, is_commit};
use crate::support::atomic;
use crate::support::digest::Digest;

pub struct RepoCache {
    folder: PathBuf,
}

/// The repository and commit of a folder that is a snapshot in a hub cache.
pub fn snapshot_identity(folder: &Path) -> Option<(RepoId, String)> {
    let folder = folder.canonicalize().ok()?;
    let mut parts = folder.iter().rev().map(|part| part.to_str());
    let (commit, snapshots, repo) = (parts.next()??, parts.next()??, parts.next()??);
    let repo = RepoId::parse(&repo.strip_prefix("models--")?.replacen("--", "/", 1))?;
    (snapshots == "snapshots" && is_commit(commit)).then(|| (repo, commit.to_owned()))
}

impl RepoCache {
    pub fn new(cache: &Path, repo: &RepoId) -> Self {
        Self {
            folder: cache.join(format!("models--{}--{}", repo.owner, repo.name)),
        }
    }

    pub fn commit(&self, revision: &str) -> Option<String> {
        let commit = fs::read_to_string(self.folder.join("refs").join(revision)).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| is_commit(commit))
    }

    pub fn save_commit(&self, revision: &str, commit: &str) {
        if self.commit(revision).as_deref() != Some(commit) {
            let _ = atomic::replace(&self.folder.join("refs").join(revision), commit.as_bytes());
        }
    }

    pub fn listing(&self, commit: &str) -> Option<Listing> {
        serde_json::from_slice(&fs::read(self.listing_path(commit)).ok()?).ok()
    }

    pub fn save_listing(&self, commit: &str, listing: &Listing) {
        if let Ok(bytes) = serde_json::to_vec(listing) {
            let _ = atomic::replace(&self.listing_path(commit), &bytes);
            // The Python client calls a repository without this folder corrupt.
            let _ = fs::create_dir_all(self.folder.join("snapshots"));
        }
    }

    /// The files that another client left in a snapshot. A blob is named after its digest.
    pub fn snapshot_listing(&self, commit: &str) -> Option<Listing> {
        let mut listing = folder::list(&self.file(commit, "")).ok()?;
        for (name, entry) in &mut listing {
            let blob = fs::read_link(self.file(commit, name)).unwrap_or_default();
            entry.digest = (blob.file_name()).and_then(|hex| Digest::from_hex(hex.to_str()?));
        }
        Some(listing)
    }

    pub fn file(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(name)
    }

    /// The cached file, if it is there and of the right size.
    pub fn whole_file(&self, commit: &str, name: &str, entry: &Entry) -> Option<PathBuf> {
        let path = self.file(commit, name);
        (fs::metadata(&path).ok()?.len() == entry.size).then_some(path)
    }

    pub fn save_file(&self, commit: &str, name: &str, digest: &Digest, bytes: &[u8]) {
        let (blob, link) = (
            Path::new("blobs").join(digest.hex()),
            self.file(commit, name),
        );
        let _ = atomic::replace(&self.folder.join(&blob), bytes);
        let _ = link.parent().map(fs::create_dir_all);
        let _ = fs::remove_file(&link);
        #[cfg(unix)]
        let _ = {
            let up = "../".repeat(2 + name.matches('/').count());
            std::os::unix::fs::symlink(Path::new(&up).join(blob), &link)
        };
        #[cfg(not(unix))]
        let _ = atomic::replace(&link, bytes);
    }

    /// Removes a file that failed its digest, so that nothing else loads it.
    pub fn discard(&self, commit: &str, name: &str) {
        let link = self.file(commit, name);
        let blob = fs::read_link(&link).unwrap_or_default();
        if let Some(blob) = blob.file_name() {
            let _ = fs::remove_file(self.folder.join("blobs").join(blob));
        }
        let _ = fs::remove_file(link);
    }

    pub fn range(&self, digest: &Digest, range: &Range<u64>) -> Option<Vec<u8>> {
        let bytes = fs::read(self.range_path(digest, range)).ok()?;
        (bytes.len() as u64 == range.end - range.start).then_some(bytes)
    }

    pub fn save_range(&self, digest: &Digest, range: &Range<u64>, bytes: &[u8]) {
        let _ = atomic::replace(&self.range_path(digest, range), bytes);
    }

    fn listing_path(&self, commit: &str) -> PathBuf {
        self.folder.join(format!(".draftlock/listings/{commit}"))
    }

    fn range_path(&self, digest: &Digest, range: &Range<u64>) -> PathBuf {
        let name = format!("{}-{}-{}", digest.hex(), range.start, range.end);
        self.folder.join(".draftlock/ranges").join(name)
    }
}

//! A folder that lies in a hub cache, and so claims to be a commit of a repository.

use std::path::Path;

use super::{Entry, Listing, MOST_BYTES_IN_MEMORY, cache, folder};
use crate::pair::{RepoId, is_commit};

/// The repository and commit that the folder's path names.
pub fn place(folder: &Path) -> Option<(RepoId, String)> {
    let folder = folder.canonicalize().ok()?;
    let mut parts = folder.iter().rev().map(|part| part.to_str());
    let (commit, snapshots, repo) = (parts.next()??, parts.next()??, parts.next()??);
    let repo = RepoId::parse(&repo.strip_prefix("models--")?.replacen("--", "/", 1))?;
    (snapshots == "snapshots" && is_commit(commit)).then(|| (repo, commit.to_owned()))
}

/// As `place`, unless a small file was edited or damaged. Weights are checked when they are used.
pub fn identity(folder: &Path, listing: &Listing) -> Option<(RepoId, String)> {
    let is_sound = |(name, found): (&String, &Entry)| {
        let (path, size) = (folder.join(name), found.size);
        let is_small = size <= MOST_BYTES_IN_MEMORY && !name.ends_with(".safetensors");
        let digest = cache::linked_digest(&path).filter(|_| is_small);
        folder::is_sound(&path, &Entry { size, digest }).unwrap_or(false)
    };
    place(folder).filter(|_| listing.iter().all(is_sound))
}

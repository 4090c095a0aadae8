//! A folder that lies in a hub cache, and so claims to be a commit of a repository.

use std::path::Path;

use super::listing::{Entry, Listing, MOST_BYTES_IN_MEMORY};
use super::{cache, folder};
use crate::error::Error;
use crate::pair::{RepoId, is_commit};

/// The repository and commit that the folder's path names.
pub fn place(folder: &Path) -> Option<(RepoId, String)> {
    let folder = folder.canonicalize().ok()?;
    let mut parts = folder.iter().rev().map(|part| part.to_str());
    let commit = parts.next()??;
    let snapshots = parts.next()??;
    let repo = parts.next()??;
    let repo = RepoId::parse(&repo.strip_prefix("models--")?.replacen("--", "/", 1))?;
    (snapshots == "snapshots" && is_commit(commit)).then(|| (repo, commit.to_owned()))
}

/// A small file that is not what its blob is named after. Weights are checked when they are used.
pub fn altered_file(folder: &Path, listing: &Listing) -> Option<String> {
    let is_altered = |(name, found): &(&String, &Entry)| {
        let path = folder.join(name);
        let size = found.size;
        let is_small = size <= MOST_BYTES_IN_MEMORY && !name.ends_with(".safetensors");
        let digest = cache::linked_digest(&path).filter(|_| is_small);
        !folder::is_sound(&path, &Entry { size, digest }).unwrap_or(false)
    };
    place(folder)?;
    listing
        .iter()
        .find(is_altered)
        .map(|(name, _)| name.clone())
}

pub fn damaged(file: &str) -> Error {
    Error::environment(format!(
        "{file} is damaged or was edited: it does not have the digest that its blob is named after"
    ))
    .help("download it again; if the change is meant, put a copy of the file in place of the link")
}

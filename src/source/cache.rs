//! One repository's folder in the standard hub cache, shared with the Python client.
//!
//! Listings, byte ranges and memos, which the standard layout has no place for, are kept in `.draftlock`
//! inside that folder, so they are saved and deleted with it. Writes are best effort: a read-only
//! cache only makes the next run slower.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::folder;
use super::listing::{Entry, Listing};
use crate::pair::{RepoId, is_commit, is_short_commit};
use crate::support::digest::Digest;

pub struct RepoCache {
    folder: PathBuf,
}

#[derive(Deserialize)]
struct Tree {
    format_version: u32,
    files: BTreeMap<String, TreeFile>,
}

#[derive(Deserialize)]
struct TreeFile {
    size: u64,
    blob_id: String,
    lfs_sha256: Option<String>,
    lfs_size: Option<u64>,
}

/// The digest that a file in a snapshot should have, since a blob is named after its own.
pub fn linked_digest(path: &Path) -> Option<Digest> {
    let blob = fs::read_link(path).ok()?;
    let is_a_blob = blob.parent()?.ends_with("blobs");
    Digest::from_hex(blob.file_name()?.to_str()?).filter(|_| is_a_blob)
}

/// Replaces a file in one step. It is not synced, which would cost more than the request that it
/// saves, so whoever reads it must check it.
pub fn write(path: &Path, bytes: &[u8]) {
    let Some(folder) = path.parent() else { return };
    let _ = fs::create_dir_all(folder).and_then(|()| {
        // `make_in` keeps the umask's permissions; a plain temporary file would be private.
        let mut file = tempfile::Builder::new()
            .prefix(".partial-")
            .make_in(folder, |path| File::create_new(path))?;
        file.write_all(bytes)?;
        Ok(file.persist(path)?)
    });
}

impl RepoCache {
    pub fn new(cache: &Path, repo: &RepoId) -> Self {
        Self {
            folder: cache.join(format!("models--{}--{}", repo.owner, repo.name)),
        }
    }

    /// The cache that a snapshot's folder lies in.
    pub fn around(snapshot: &Path) -> Option<Self> {
        let folder = snapshot.canonicalize().ok()?.ancestors().nth(2)?.to_owned();
        Some(Self { folder })
    }

    /// What the hub last called the repository.
    pub fn name(&self) -> Option<RepoId> {
        RepoId::parse(&fs::read_to_string(self.name_path()).ok()?)
    }

    pub fn save_name(&self, name: &RepoId) {
        write(&self.name_path(), name.to_string().as_bytes());
    }

    pub fn commit(&self, revision: &str) -> Option<String> {
        let commit = fs::read_to_string(self.folder.join("refs").join(revision)).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| is_commit(commit))
    }

    /// The one cached commit of which `short` is a short form.
    pub fn commit_beginning(&self, short: &str) -> Option<String> {
        let entries = fs::read_dir(self.folder.join("snapshots")).ok()?.flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut commits =
            names.filter(|name| is_commit(name) && name.starts_with(&short.to_ascii_lowercase()));
        commits
            .next()
            .filter(|_| is_short_commit(short) && commits.next().is_none())
    }

    pub fn save_commit(&self, revision: &str, commit: &str) {
        // The Python client calls a repository corrupt if a ref has no snapshot.
        let _ = fs::create_dir_all(self.file(commit, ""));
        if self.commit(revision).as_deref() != Some(commit) {
            write(&self.folder.join("refs").join(revision), commit.as_bytes());
        }
    }

    /// A listing has its digest in a file beside it. One that has none came from a bundle or an
    /// earlier release, and will do only where the hub cannot be asked.
    pub fn listing(&self, commit: &str, offline: bool) -> Option<Listing> {
        let bytes = fs::read(self.listing_path(commit)).ok()?;
        let is_sound = fs::read(self.seal_path(commit)).map_or(offline, |seal| {
            seal == Digest::sha256(&bytes).hex().as_bytes()
        });
        let listing: Listing = serde_json::from_slice(&bytes).ok()?;
        (is_sound && !listing.is_empty()).then_some(listing)
    }

    pub fn save_listing(&self, commit: &str, listing: &Listing) {
        if let Ok(bytes) = serde_json::to_vec(listing) {
            write(
                &self.seal_path(commit),
                Digest::sha256(&bytes).hex().as_bytes(),
            );
            write(&self.listing_path(commit), &bytes);
            self.make_valid();
        }
    }

    /// Whether the hub last said that the repository is neither gated nor private.
    pub fn is_public(&self) -> bool {
        fs::read(self.access_path()).is_ok_and(|access| access == b"public")
    }

    pub fn save_access(&self, is_restricted: bool) {
        let access = if is_restricted {
            "restricted"
        } else {
            "public"
        };
        write(&self.access_path(), access.as_bytes());
    }

    /// The Python client calls a repository without this folder corrupt.
    pub fn make_valid(&self) {
        let _ = fs::create_dir_all(self.folder.join("snapshots"));
    }

    /// The files that another client left in a snapshot.
    pub fn snapshot_listing(&self, commit: &str) -> Option<Listing> {
        let names = folder::walk(&self.file(commit, ""), &|_| false).ok()?;
        let found = |name: String| Some((name.clone(), folder::entry(&self.file(commit, &name))?));
        let mut listing: Listing = names.into_iter().filter_map(found).collect();
        let tree = self.tree(commit).unwrap_or_default();
        for (name, entry) in &mut listing {
            entry.digest = linked_digest(&self.file(commit, name));
            // A cache that was copied, or that lies where there are no links, has plain files.
            if let Some(listed) = tree.get(name) {
                entry.clone_from(listed);
            }
        }
        Some(listing)
    }

    /// Every file of a commit, as the Python client notes them when it downloads a snapshot.
    pub fn tree(&self, commit: &str) -> Option<Listing> {
        let bytes = fs::read(self.folder.join(format!("trees/{commit}.json"))).ok()?;
        let tree: Tree = serde_json::from_slice(&bytes).ok()?;
        let entry = |(name, file): (String, TreeFile)| {
            let digest = Digest::from_hex(&file.lfs_sha256.unwrap_or(file.blob_id));
            let size = file.lfs_size.unwrap_or(file.size);
            (name, Entry { size, digest })
        };
        (tree.format_version == 1).then(|| tree.files.into_iter().map(entry).collect())
    }

    pub fn file(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(name)
    }

    /// The cached file, if it is there and of the right size.
    pub fn whole_file(&self, commit: &str, name: &str, entry: &Entry) -> Option<PathBuf> {
        let path = self.file(commit, name);
        (fs::metadata(&path).ok()?.len() == entry.size).then_some(path)
    }

    pub fn blob(&self, digest: &Digest) -> PathBuf {
        self.folder.join("blobs").join(digest.hex())
    }

    pub fn save_file(&self, commit: &str, name: &str, digest: &Digest, bytes: &[u8]) {
        write(&self.blob(digest), bytes);
        let _ = self.link(commit, name, digest);
    }

    /// Puts a blob into a snapshot, in one step, since another process may be reading it there.
    pub fn link(&self, commit: &str, name: &str, digest: &Digest) -> io::Result<()> {
        let link = self.file(commit, name);
        let folder = link.parent().unwrap_or(&self.folder);
        fs::create_dir_all(folder)?;
        #[cfg(unix)]
        let make = |path: &Path| {
            let up = "../".repeat(2 + name.matches('/').count());
            std::os::unix::fs::symlink(format!("{up}blobs/{}", digest.hex()), path)
        };
        #[cfg(not(unix))]
        let make = |path: &Path| fs::hard_link(self.blob(digest), path);
        let staged = tempfile::Builder::new()
            .prefix(".partial-")
            .make_in(folder, make)?;
        Ok(staged.persist(&link)?)
    }

    /// Waits for the lock that every client holds while it downloads a blob, where there are locks.
    pub fn lock(&self, digest: &Digest) -> Option<File> {
        let locks = self
            .folder
            .with_file_name(".locks")
            .join(self.folder.file_name()?);
        fs::create_dir_all(&locks).ok()?;
        let file = File::create(locks.join(format!("{}.lock", digest.hex()))).ok()?;
        file.lock().ok().map(|()| file)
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

    /// A range is stored with its own digest after it, as the hub lists none for a part.
    pub fn range(&self, digest: &Digest, range: &Range<u64>) -> Option<Vec<u8>> {
        let stored = fs::read(self.range_path(digest, range)).ok()?;
        let (bytes, seal) = stored.split_at_checked((range.end - range.start) as usize)?;
        (Digest::sha256(bytes).hex().as_bytes() == seal).then(|| bytes.to_vec())
    }

    pub fn save_range(&self, digest: &Digest, range: &Range<u64>, bytes: &[u8]) {
        let stored = [bytes, Digest::sha256(bytes).hex().as_bytes()].concat();
        write(&self.range_path(digest, range), &stored);
    }

    pub fn own_folder(&self) -> PathBuf {
        self.folder.join(".draftlock")
    }

    pub fn memo_path(&self, key: &Digest) -> PathBuf {
        self.own_folder().join("memos").join(key.hex())
    }

    fn name_path(&self) -> PathBuf {
        self.own_folder().join("name")
    }

    pub fn listing_path(&self, commit: &str) -> PathBuf {
        self.own_folder().join(format!("listings/{commit}"))
    }

    fn seal_path(&self, commit: &str) -> PathBuf {
        self.listing_path(commit).with_added_extension("sha256")
    }

    fn access_path(&self) -> PathBuf {
        self.own_folder().join("access")
    }

    pub fn range_path(&self, digest: &Digest, range: &Range<u64>) -> PathBuf {
        let name = format!("{}-{}-{}", digest.hex(), range.start, range.end);
        self.own_folder().join("ranges").join(name)
    }
}

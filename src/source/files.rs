//! A model's files, wherever they are.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::cache::{self, RepoCache};
use super::listing::{Entry, Listing, MOST_BYTES_IN_MEMORY, is_inside};
use super::origin::Origin;
use super::repository::Repository;
use super::stream::Stream;
use super::{folder, gguf_files, snapshot};
use crate::error::{Error, Result};
use crate::pair::RepoId;
use crate::support::digest::Digest;

pub enum Store {
    Hub(Arc<Repository>),
    Folder(PathBuf),
}

/// A model's files, at one commit or in one folder.
pub struct Source {
    pub origin: Origin,
    store: Store,
    listing: Listing,
    /// The files of a GGUF model, which the listing is narrowed to. Some may be missing.
    gguf_parts: Option<Vec<String>>,
    /// Whether the listing had a multimodal projector before it was narrowed.
    pub has_a_projector: bool,
    /// Whether a split model was named by another part than its first.
    pub is_named_by_a_later_part: bool,
    /// Digests that were worked out here, since hashing weights twice is slow.
    hashed: Mutex<BTreeMap<String, Digest>>,
    /// For a snapshot folder, a small file that is not the commit's.
    altered: OnceLock<Option<String>>,
}

impl Source {
    pub(super) fn new(origin: Origin, store: Store, listing: Listing) -> Self {
        Self {
            origin,
            store,
            listing,
            gguf_parts: None,
            has_a_projector: false,
            is_named_by_a_later_part: false,
            hashed: Mutex::default(),
            altered: OnceLock::new(),
        }
    }

    /// As the model in this file. A repository's card speaks for it, and a folder's may not.
    pub(super) fn into_gguf(mut self, file: &str) -> Self {
        let parts = gguf_files::gguf_parts(file);
        let keeps_the_card = self.identity().is_some();
        let has_a_projector = self.gguf_files().any(|name| name.contains("mmproj"));
        let kept = BTreeSet::from_iter(&parts);
        self.listing
            .retain(|name, _| kept.contains(name) || (keeps_the_card && name == "README.md"));
        Self {
            is_named_by_a_later_part: parts[0] != file,
            gguf_parts: Some(parts),
            has_a_projector,
            ..self
        }
    }

    pub fn gguf_files(&self) -> impl Iterator<Item = &String> {
        self.listing
            .keys()
            .filter(|name| crate::pair::is_gguf(name))
    }

    pub fn choose_gguf(&self, wanted: Option<&str>) -> std::result::Result<String, String> {
        gguf_files::choose(&self.listing, wanted).map(str::to_owned)
    }

    pub fn gguf_parts(&self) -> Option<&[String]> {
        self.gguf_parts.as_deref()
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.store, Store::Folder(_))
    }

    /// The repository and commit: its own, or those that a folder's place in a hub cache shows.
    pub fn identity(&self) -> Option<(RepoId, String)> {
        match &self.store {
            Store::Hub(hub) => Some((hub.repo.clone(), hub.commit.clone())),
            Store::Folder(path) => snapshot::place(path).filter(|_| self.altered_file().is_none()),
        }
    }

    fn altered_file(&self) -> Option<&str> {
        let Store::Folder(path) = &self.store else {
            return None;
        };
        self.altered
            .get_or_init(|| snapshot::altered_file(path, &self.listing))
            .as_deref()
    }

    /// Whether it is of a repository that is gated or private, or that is not known to be neither.
    pub fn is_restricted(&self) -> bool {
        match &self.store {
            Store::Hub(hub) => hub.is_restricted,
            Store::Folder(path) => {
                snapshot::place(path).is_some()
                    && !RepoCache::around(path).is_some_and(|cache| cache.is_public())
            }
        }
    }

    /// Whether a folder holds this file itself, where a hub cache would hold a link.
    pub fn is_plain_file(&self, name: &str) -> bool {
        matches!(&self.store, Store::Folder(path) if !path.join(name).is_symlink())
    }

    /// The name that the hub now gives the repository, if that is not the one in `identity`.
    pub fn current_name(&self) -> Option<RepoId> {
        let (asked, _) = self.identity()?;
        let current = match &self.store {
            Store::Hub(hub) => hub.cache.name(),
            Store::Folder(path) => RepoCache::around(path)?.name(),
        };
        current.filter(|current| !current.is(&asked))
    }

    /// How a terminal should name a file: by a path that opens from here, where there is one.
    pub fn title(&self, name: &str) -> String {
        match &self.store {
            Store::Hub(hub) => format!("{}@{:.7}/{name}", hub.repo, hub.commit),
            Store::Folder(path) => {
                let here = std::env::current_dir().unwrap_or_default();
                let path = path.strip_prefix(here).unwrap_or(path);
                path.join(name).display().to_string()
            }
        }
    }

    pub fn top_level_names(&self) -> impl Iterator<Item = &str> {
        let names = self.listing.keys().map(String::as_str);
        names.filter(|name| !name.contains('/'))
    }

    /// Every file, in subfolders too, in order. `skip` is asked about each file, and about each
    /// folder on the way to it, whose name then ends in `/`.
    pub fn names(&self, skip: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        match &self.store {
            _ if self.gguf_parts.is_some() => {}
            Store::Folder(path) => return folder::walk(path, &skip),
            Store::Hub(hub) => hub.require_nothing_added(&self.listing, &skip)?,
        }
        let is_kept = |name: &&String| {
            let mut folders = name.match_indices('/').map(|(at, _)| &name[..=at]);
            !skip(name) && !folders.any(&skip)
        };
        Ok(self.listing.keys().filter(is_kept).cloned().collect())
    }

    /// False offline, where only the files that another client cached are known.
    pub fn is_fully_listed(&self) -> bool {
        !matches!(&self.store, Store::Hub(hub) if !hub.fully_listed)
    }

    /// `None` if there is no such file.
    pub fn size(&self, name: &str) -> Option<u64> {
        self.entry(name).ok().map(|entry| entry.size)
    }

    /// Fails if `name` only seems to be absent, because we are offline with part of a repository.
    pub fn confirm_absent(&self, name: &str) -> Result<()> {
        match &self.store {
            Store::Hub(hub) if !hub.fully_listed && !hub.lacks(name) => hub.not_cached(name),
            _ => Ok(()),
        }
    }

    /// A whole file, which the caller knows to be small.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let entry = self.entry(name)?;
        match &self.store {
            Store::Hub(hub) => hub.read(name, &entry),
            Store::Folder(path) => folder::read_range(&path.join(name), 0..entry.size),
        }
    }

    pub fn read_range(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        match &self.store {
            _ if range.is_empty() => Ok(Vec::new()),
            Store::Hub(hub) => hub.read_range(name, &self.entry(name)?, range),
            Store::Folder(path) => folder::read_range(&path.join(name), range),
        }
    }

    /// For bytes that are not essential: `None` if the server ignores Range requests.
    pub fn try_read_range(&self, name: &str, range: Range<u64>) -> Result<Option<Vec<u8>>> {
        match &self.store {
            Store::Hub(hub) if !range.is_empty() => {
                hub.try_read_range(name, &self.entry(name)?, range)
            }
            _ => self.read_range(name, range).map(Some),
        }
    }

    /// A path to the whole file, downloading it if need be. A file of a hub cache is checked.
    pub fn fetch(&self, name: &str) -> Result<PathBuf> {
        match &self.store {
            Store::Hub(hub) => hub.fetch(name, &self.entry(name)?),
            Store::Folder(path) => self
                .require_true_to_its_name(name)
                .map(|()| path.join(name)),
        }
    }

    /// Whether parts of its files can be had without a download.
    pub fn can_stream(&self) -> bool {
        matches!(&self.store, Store::Hub(hub) if !hub.client.settings.offline && hub.serves_ranges())
    }

    /// Reads parts of these files, which it calls by their places in the list. Absent for a folder.
    pub fn stream(&self, names: &[String]) -> Result<Option<Stream>> {
        let Store::Hub(hub) = &self.store else {
            return Ok(None);
        };
        let file = |name: &String| Ok((name.clone(), self.entry(name)?));
        let files = names.iter().map(file).collect::<Result<_>>()?;
        Stream::start(Arc::clone(hub), files).map(Some)
    }

    /// A folder in the hub cache for what is worked out from the repository. Absent for a folder.
    pub fn own_folder(&self) -> Option<PathBuf> {
        match &self.store {
            Store::Hub(hub) => Some(hub.cache.own_folder()),
            Store::Folder(_) => None,
        }
    }

    /// The digest that the hub lists for a file, which says nothing of a copy of it.
    pub fn listed_digest(&self, name: &str) -> Option<Digest> {
        self.entry(name).ok()?.digest
    }

    /// The digest that the hub lists, or else the file's SHA-256. A damaged snapshot gives none, so
    /// that it is never recorded.
    pub fn digest(&self, name: &str) -> Result<Digest> {
        if let Some(altered) = self.altered_file() {
            return Err(snapshot::damaged(&self.title(altered)));
        }
        self.require_true_to_its_name(name)?;
        self.entry(name)?.digest.map_or_else(|| self.hash(name), Ok)
    }

    /// Whether it has this very file. Weights are never downloaded; they are hashed in a folder,
    /// and offline in the cache.
    pub fn has(&self, name: &str, size: u64, digest: &Digest) -> Result<bool> {
        let Ok(entry) = self.entry(name) else {
            return self.confirm_absent(name).map(|()| false);
        };
        if entry.size != size {
            return Ok(false);
        }
        if let Store::Hub(hub) = &self.store {
            hub.require_digest(name, &entry)?;
            hub.require_undamaged(name, &entry)?;
        }
        match (entry.digest, digest) {
            (Some(listed @ Digest::Sha256(_)), Digest::Sha256(_))
            | (Some(listed @ Digest::GitBlob(_)), Digest::GitBlob(_)) => Ok(listed == *digest),
            (_, Digest::Sha256(_)) => Ok(self.hash(name)? == *digest),
            _ => self.hashing(name, |file| digest.matches(size, file)),
        }
    }

    /// Whether the whole file is on this machine.
    pub fn is_at_hand(&self, name: &str) -> bool {
        self.entry(name).is_ok_and(|entry| match &self.store {
            Store::Hub(hub) => hub.cache.whole_file(&hub.commit, name, &entry).is_some(),
            Store::Folder(_) => true,
        })
    }

    fn hash(&self, name: &str) -> Result<Digest> {
        let mut hashed = self.hashed.lock().unwrap_or_else(PoisonError::into_inner);
        if !hashed.contains_key(name) {
            let digest = self.hashing(name, |file| Digest::sha256_of(file))?;
            hashed.insert(name.to_owned(), digest);
        }
        Ok(hashed[name].clone())
    }

    /// A small file is read into memory, so that the cache need not be writable.
    fn hashing<T>(
        &self,
        name: &str,
        hash: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T> {
        let entry = self.entry(name)?;
        match &self.store {
            Store::Folder(path) => folder::hashing(&path.join(name), hash),
            Store::Hub(hub) if entry.size <= MOST_BYTES_IN_MEMORY => {
                hash(&mut &hub.read(name, &entry)?[..]).map_err(Error::environment)
            }
            Store::Hub(hub) => folder::hashing(&hub.fetch(name, &entry)?, hash),
        }
    }

    /// Fails for a large file of a snapshot folder whose blob is not what its name says.
    fn require_true_to_its_name(&self, name: &str) -> Result<()> {
        if let Store::Folder(path) = &self.store
            && let Some(named @ Digest::Sha256(_)) = cache::linked_digest(&path.join(name))
            && snapshot::place(path).is_some()
            && self.hash(name)? != named
        {
            return Err(snapshot::damaged(&self.title(name)));
        }
        Ok(())
    }

    /// Whether `other` has each of these files, byte for byte. Nothing is hashed unless all the
    /// sizes agree, and nothing is downloaded.
    pub fn has_same(&self, names: &[String], other: &Self) -> Result<bool> {
        if names.is_empty() || names.iter().any(|name| self.size(name) != other.size(name)) {
            return Ok(false);
        }
        for name in names {
            for source in [self, other] {
                if let Store::Hub(hub) = &source.store {
                    hub.require_digest(name, &source.entry(name)?)?;
                }
            }
            let same = match (&self.store, other.digest(name)?) {
                (Store::Folder(path), theirs @ Digest::GitBlob(_)) => {
                    let size = self.entry(name)?.size;
                    folder::hashing(&path.join(name), |file| theirs.matches(size, file))?
                }
                (Store::Folder(_), theirs) => self.hash(name)? == theirs,
                (_, theirs) => self.digest(name)? == theirs,
            };
            if !same {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn entry(&self, name: &str) -> Result<Entry> {
        let in_subfolder = || match &self.store {
            Store::Folder(path) if name.contains('/') && is_inside(name) => {
                folder::entry(&path.join(name))
            }
            _ => None,
        };
        let entry = self.listing.get(name).cloned().or_else(in_subfolder);
        entry.ok_or_else(|| Error::unavailable(format!("{} has no {name}", self.origin)))
    }
}

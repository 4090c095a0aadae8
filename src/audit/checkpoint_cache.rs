//! The models that have been opened, so that pairs which share one read and hash it once.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::Opened;
use crate::checkpoint::samples::Samples;
use crate::checkpoint::{Checkpoint, Claim};
use crate::error::Result;
use crate::finding::Side;
use crate::pair::{Pair, Reference, RepoId};
use crate::provenance::lineage::Kinship;
use crate::source::{Hub, Restored, Source};
use crate::support::digest::Digest;

/// A model, and the restored copy that stands in for it.
type Key = (Reference, Option<PathBuf>);

/// Rows of both sides' weights, and how the target is related to what the draft names.
pub(super) type Compared = (Samples, Vec<(Claim, Kinship)>);

pub struct CheckpointCache<'a> {
    pub hub: &'a Hub,
    sources: Memo<Key, Result<Arc<Source>>>,
    opened: Memo<(Side, Key), Result<Opened>>,
    compared: Memo<(Key, Option<Key>, bool), Result<Compared>>,
    tips: Memo<RepoId, Option<String>>,
    /// For each digest, the first bytes that were said to have it, if they do.
    hashed: Memo<String, Option<Arc<[u8]>>>,
}

/// Whoever asks first works the value out, and the others wait for it.
struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = Arc::clone(slots.entry(key).or_default());
        drop(slots);
        slot.get_or_init(make).clone()
    }

    fn forget_all(&self) {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        slots.clear();
    }

    fn forget(&self, key: &K) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(key);
    }
}

impl<'a> CheckpointCache<'a> {
    pub fn new(hub: &'a Hub) -> Self {
        Self {
            hub,
            sources: Memo(Mutex::default()),
            opened: Memo(Mutex::default()),
            compared: Memo(Mutex::default()),
            tips: Memo(Mutex::default()),
            hashed: Memo(Mutex::default()),
        }
    }

    /// A copy that a bundle restored into `pair_folder` comes before the hub's.
    pub fn source(&self, reference: &Reference, pair_folder: Option<&Path>) -> Result<Arc<Source>> {
        let key = key(reference, pair_folder);
        let restored = pair_folder.filter(|_| key.1.is_some());
        self.sources.get(key, || {
            let own = restored.map(|folder| Restored::of(folder).hub());
            own.as_ref()
                .unwrap_or(self.hub)
                .open(reference)
                .map(Arc::new)
        })
    }

    pub fn open(
        &self,
        side: Side,
        reference: &Reference,
        pair_folder: Option<&Path>,
    ) -> Result<Opened> {
        self.opened.get((side, key(reference, pair_folder)), || {
            let source = self.source(reference, pair_folder)?;
            let checkpoint = Checkpoint::read(side, &source)?;
            Ok(Opened { source, checkpoint })
        })
    }

    /// For a folder that has been written again.
    pub fn forget(&self, reference: &Reference) {
        let key = key(reference, None);
        self.opened.forget(&(Side::Draft, key.clone()));
        self.sources.forget(&key);
        self.compared.forget_all();
    }

    /// Once for all the pairs of the same two models, where `draft` may be a whole model or its MTP layer.
    pub(super) fn compared(
        &self,
        pair: &Pair,
        draft: &Checkpoint,
        compare: impl FnOnce() -> Result<Compared>,
    ) -> Result<Compared> {
        let key = |reference| key(reference, pair.folder.as_deref());
        let drafts = pair.draft.as_ref().map(key);
        let both = (key(&pair.target), drafts, draft.is_inside_a_model);
        self.compared.get(both, compare)
    }

    /// Many pairs keep a copy of one tokenizer, and comparing is much quicker than hashing.
    pub fn has_digest(&self, bytes: &[u8], digest: &Digest) -> bool {
        let is_sound = || Digest::sha256(bytes) == *digest;
        let known = self
            .hashed
            .get(digest.to_string(), || is_sound().then(|| bytes.into()));
        known.map_or_else(is_sound, |known| *known == *bytes)
    }

    /// Where the repository's default branch is now, if the hub will say.
    pub fn tip(&self, repo: &RepoId) -> Option<String> {
        self.tips.get(repo.clone(), || self.hub.tip(repo).ok())
    }
}

fn key(reference: &Reference, pair_folder: Option<&Path>) -> Key {
    let restored = pair_folder.and_then(|folder| Restored::of(folder).holding(reference));
    (reference.clone(), restored)
}

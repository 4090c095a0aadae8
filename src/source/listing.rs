//! The names, sizes and digests of a model's files.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use crate::support::digest::Digest;

/// A file up to this size is quickly read and hashed whole.
pub const MOST_BYTES_IN_MEMORY: u64 = 64 << 20;

pub type Listing = BTreeMap<String, Entry>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub size: u64,
    /// What the hub lists; a folder's files have none.
    pub digest: Option<Digest>,
}

/// Whether a name from a repository stays inside the repository's folder.
pub fn is_inside(name: &str) -> bool {
    let mut parts = Path::new(name).components();
    !name.is_empty() && parts.all(|part| matches!(part, Component::Normal(_)))
}

//! MTP tensors in a file that the shard index does not list, as some quantisers leave them.

use super::container::{self, Shards};
use super::fault::Fault;
use super::{Model, Tensors, family, mtp};
use crate::error::Result;
use crate::support::limits::SHARDS;

#[derive(Clone, Debug)]
pub struct Unindexed {
    pub index: &'static str,
    pub files: Vec<String>,
    /// The indexed tensors together with these.
    pub(super) all: Tensors,
}

impl Unindexed {
    pub(super) fn find(shards: &Shards, model: &Model, indexed: &Tensors) -> Result<Option<Self>> {
        let index = container::index(shards.reader.source);
        let may_have_mtp = mtp::promised(model).1 > 0
            || family::of(&model.family).is_some_and(|family| family.mtp.is_some());
        if model.is_head() || !may_have_mtp || !shards.reader.files.contains_key(index) {
            return Ok(None);
        }
        let listed = indexed.files();
        let spare: Vec<String> = shards
            .reader
            .source
            .top_level_names()
            .map(str::to_owned)
            .filter(|name| container::is_safetensors(name) && !listed.contains(name))
            .take(SHARDS.most)
            .collect();
        let mut found = None;
        for file in spare {
            let shard = found
                .as_ref()
                .map_or(indexed, |u: &Unindexed| &u.all)
                .shards
                .len();
            let listing = match shards.headers.listings(&[(shard, &file)]) {
                Ok(listings) => listings.into_iter().flatten(),
                // No engine opens it, so its damage is none of the model's.
                Err(Fault::Checkpoint(_)) => continue,
                Err(Fault::Environment(error)) => return Err(error),
            };
            let mut own = listing
                .filter(|(name, _)| mtp::owns(model, name) && indexed.get(name).is_none())
                .peekable();
            if own.peek().is_some() {
                let unindexed = found.get_or_insert_with(|| Unindexed {
                    index,
                    files: Vec::new(),
                    all: indexed.clone(),
                });
                unindexed.all.by_name.extend(own);
                unindexed.all.shards.push(shards.reader.listing_of(&file));
                unindexed.files.push(file);
            }
        }
        Ok(found)
    }
}

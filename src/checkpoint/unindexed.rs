//! MTP tensors in a file that the shard index does not list, as some quantisers leave them.

use super::{Fault, Model, Reader, Tensors, families, mtp, shards};
use crate::error::Result;
use crate::support::limits::SHARDS;

#[derive(Clone, Debug)]
pub struct Unindexed {
    pub index: &'static str,
    pub files: Vec<String>,
    /// The indexed tensors together with these.
    pub(super) all: Tensors,
}

impl Reader<'_> {
    pub(super) fn unindexed_mtp(
        &self,
        model: &Model,
        indexed: &Tensors,
    ) -> Result<Option<Unindexed>> {
        let index = shards::index(self.source);
        let may_have_mtp = mtp::promised(model).1 > 0 || families::has_known_mtp(&model.family);
        if model.is_head() || !may_have_mtp || !self.files.contains_key(index) {
            return Ok(None);
        }
        let listed = indexed.files();
        let spare: Vec<String> = (self.source.top_level_names().map(str::to_owned))
            .filter(|name| shards::is_safetensors(name) && !listed.contains(name))
            .take(SHARDS.most)
            .collect();
        let mut found = None;
        for file in spare {
            let shard = found
                .as_ref()
                .map_or(indexed, |u: &Unindexed| &u.all)
                .shards
                .len();
            let listing = match self.safetensors_tensors(&[(shard, &file)]) {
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
                unindexed.all.shards.push(self.listing_of(&file));
                unindexed.files.push(file);
            }
        }
        Ok(found)
    }
}

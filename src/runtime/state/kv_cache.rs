//! The keys and values of one layer, with a row for each slot.

use crate::error::Result;
use crate::runtime::backend::Buffer;

/// Room for a short answer, so that most caches never move.
const SPARE_ROWS: usize = 64;

#[derive(Debug, Default)]
pub struct KvCache {
    pub keys: KvBuffer,
    pub values: KvBuffer,
    /// Of sparse attention's indexer.
    pub index_keys: KvBuffer,
    /// The slots that it chose, where later rows attend to the same.
    pub index_choices: KvBuffer,
    /// What a compressor pools into entries, for the attention and for its indexer.
    pub uncompressed: KvBuffer,
    pub index_uncompressed: KvBuffer,
}

/// With spare rows at the end.
#[derive(Debug, Default)]
pub struct KvBuffer(Option<Buffer>);

impl KvCache {
    pub(super) fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        [
            &self.keys,
            &self.values,
            &self.index_keys,
            &self.index_choices,
            &self.uncompressed,
            &self.index_uncompressed,
        ]
        .into_iter()
        .flat_map(|buffer| &buffer.0)
    }
}

impl KvBuffer {
    /// The first of the rows that were written.
    pub fn read(&self, slots: usize) -> Result<Buffer> {
        let store = self
            .0
            .as_ref()
            .expect("a sequence begins with committed rows");
        store.narrow_rows(0, slots)
    }

    /// Writes the last of `slots` rows, and returns them all.
    pub fn write(&mut self, new: &Buffer, slots: usize) -> Result<Buffer> {
        let [added, columns] = new.shape();
        let store = match self.0.take() {
            Some(store) if store.rows() >= slots => store,
            full => {
                let shape = [slots + slots / 4 + SPARE_ROWS, columns];
                let larger = Buffer::unwritten(new.device(), shape)?;
                if let Some(full) = full {
                    larger.narrow_rows(0, full.rows())?.write(&full)?;
                }
                larger
            }
        };
        store.narrow_rows(slots - added, added)?.write(new)?;
        self.0.insert(store).narrow_rows(0, slots)
    }
}

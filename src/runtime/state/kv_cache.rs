//! The keys and values of one layer, with a row for each slot.

use candle_core::{DType, Tensor};

use crate::error::Result;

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
pub struct KvBuffer(Option<Tensor>);

impl KvCache {
    pub(super) fn buffers(&self) -> impl Iterator<Item = &Tensor> {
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
    pub fn read(&self, slots: usize) -> Result<Tensor> {
        let store = self
            .0
            .as_ref()
            .expect("a sequence begins with committed rows");
        Ok(store.narrow(0, 0, slots)?)
    }

    /// Writes the last of `slots` rows, and returns them all.
    pub fn write(&mut self, new: &Tensor, slots: usize) -> Result<Tensor> {
        let (added, columns) = new.dims2()?;
        let store = match self.0.take() {
            Some(store) if store.dim(0)? >= slots => store,
            full => {
                let shape = (slots + slots / 4 + SPARE_ROWS, columns);
                let larger = Tensor::zeros(shape, DType::F32, new.device())?;
                full.map_or(Ok(()), |full| larger.slice_set(&full, 0, 0))?;
                larger
            }
        };
        store.slice_set(&new.contiguous()?, 0, slots - added)?;
        Ok(self.0.insert(store).narrow(0, 0, slots)?)
    }
}

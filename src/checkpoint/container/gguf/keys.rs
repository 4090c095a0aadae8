//! The metadata of a model's architecture, with a note of which keys have been read.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::Value;

use super::header::Metadata;

pub struct Keys<'a> {
    pub metadata: &'a Metadata,
    /// `general.architecture`, with which the keys begin.
    pub architecture: &'a str,
    read: RefCell<BTreeSet<String>>,
}

impl<'a> Keys<'a> {
    pub fn new(metadata: &'a Metadata, architecture: &'a str) -> Self {
        Self {
            metadata,
            architecture,
            read: RefCell::default(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&'a Value> {
        let key = format!("{}.{key}", self.architecture);
        let value = self.metadata.get(&key);
        self.read.borrow_mut().insert(key);
        value
    }

    /// Sizes have 32 bits, so a product of two cannot overflow.
    pub fn count(&self, key: &str) -> Option<usize> {
        Some(u32::try_from(self.get(key)?.as_u64()?).ok()? as usize)
    }

    /// The error says why the model is not read.
    pub fn required(&self, key: &str) -> Result<usize, String> {
        let count = self.count(key).filter(|count| *count > 0);
        count.ok_or_else(|| format!("it has no usable `{}.{key}`", self.architecture))
    }

    pub fn head_size(&self) -> Result<usize, String> {
        let implied = self.required("embedding_length")? / self.required("attention.head_count")?;
        Ok(self.count("attention.key_length").unwrap_or(implied))
    }

    pub fn mtp_layers(&self) -> usize {
        self.count("nextn_predict_layers").unwrap_or(0)
    }

    /// Of the decoder, which its MTP layers follow.
    pub fn layers(&self) -> Result<usize, String> {
        Ok(self
            .required("block_count")?
            .saturating_sub(self.mtp_layers()))
    }

    /// Any of these may change the forward pass.
    pub fn unread(&self) -> Vec<String> {
        let prefix = format!("{}.", self.architecture);
        let own = self.metadata.keys().filter(|key| key.starts_with(&prefix));
        let unread = own.filter(|key| !self.read.borrow().contains(*key));
        unread.map(|key| format!("`{key:.80}`")).collect()
    }
}

//! Fetches a checkpoint's small files together, and hands them out as text or JSON.

use std::collections::BTreeMap;
use std::sync::Arc;

use indicatif::HumanBytes;

use super::card::Card;
use super::json::{JsonFile, Section};
use super::{CARD, damaged, header, shards};
use crate::error::{Error, Result};
use crate::finding::{Document, Finding, Side};
use crate::source::Source;
use crate::support::{text, threads};

/// The largest published tokenizers and shard indexes are about an eighth of this.
const MOST_SMALL_FILE_BYTES: u64 = 256 << 20;

/// Why a part of a checkpoint cannot be read: its own fault, or the environment's.
pub enum Fault {
    Checkpoint(Finding),
    Environment(Error),
}

impl From<Finding> for Fault {
    fn from(finding: Finding) -> Self {
        Self::Checkpoint(finding)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Environment(error)
    }
}

pub struct Reader<'a> {
    pub side: Side,
    pub source: &'a Source,
    pub files: BTreeMap<String, Arc<[u8]>>,
    pub(super) headers: header::Prefetched,
}

impl<'a> Reader<'a> {
    /// Fetches those of `names` that the source has. Whoever asks for the shard index will want
    /// the headers next, so they are fetched in the same round trips.
    pub fn new(side: Side, source: &'a Source, names: &[&str]) -> Result<Self> {
        let is_small = |name: &&str| {
            source
                .size(name)
                .is_some_and(|s| s <= MOST_SMALL_FILE_BYTES)
        };
        let wants_headers = names.contains(&shards::index(source)) && !source.is_folder();
        let names: Vec<&str> = names.iter().copied().filter(is_small).collect();
        let read = |name: &&str| Ok(((*name).to_owned(), source.read(name)?.into()));
        let (headers, files) = threads::both(
            || wants_headers.then(|| header::prefetch(source)),
            || threads::map(&names, read),
        );
        Ok(Self {
            side,
            source,
            files: files.into_iter().collect::<Result<_>>()?,
            headers: headers.unwrap_or_default(),
        })
    }

    pub fn document(&self, name: &str, text: String) -> Document {
        Document {
            side: self.side,
            file: name.to_owned(),
            title: self.source.title(name),
            text,
            verbatim: true,
        }
    }

    pub fn text(&self, name: &str) -> std::result::Result<Option<Document>, Finding> {
        let fault = |cause: &str| damaged(self.side, name, cause);
        match (self.files.get(name), self.source.size(name)) {
            (Some(bytes), _) => {
                let text = text::decode(bytes).map_err(|cause| fault(&cause))?;
                Ok(Some(self.document(name, text)))
            }
            (None, Some(size)) => Err(fault(&format!(
                "it has {}, and the limit is {}",
                HumanBytes(size),
                HumanBytes(MOST_SMALL_FILE_BYTES)
            ))),
            (None, None) => Ok(None),
        }
    }

    pub fn json(&self, name: &str) -> std::result::Result<Option<Section>, Finding> {
        let file = self.text(name)?.map(JsonFile::parse).transpose()?;
        Ok(file.map(JsonFile::root))
    }

    /// A card is prose, so a stray byte in it is no damage.
    pub fn card(&self) -> Card {
        let Some(bytes) = self.files.get(CARD) else {
            return Card::default();
        };
        let lossy = |_| text::decode(String::from_utf8_lossy(bytes).replace('\0', "").as_bytes());
        let text = text::decode(bytes).or_else(lossy).unwrap_or_default();
        Card::parse(self.document(CARD, text))
    }
}

//! Fetches a checkpoint's small files together, and hands them out as text or JSON.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::card::Card;
use super::fault::damaged;
use super::file_names::{CARD, TOKENIZER, is_index};
use super::json::{JsonFile, Section};
use crate::error::Result;
use crate::finding::{Code, Document, Finding, Side};
use crate::pair::is_gguf;
use crate::source::Source;
use crate::support::limits::{self, Limit};
use crate::support::{sniff, text, threads};

pub struct Reader<'a> {
    pub side: Side,
    pub source: &'a Source,
    pub files: BTreeMap<String, Arc<[u8]>>,
}

impl<'a> Reader<'a> {
    /// Fetches those of `names` that the source has.
    pub fn new(side: Side, source: &'a Source, names: &[&str]) -> Result<Self> {
        let is_small = |name: &&str| {
            source
                .size(name)
                .is_some_and(|size| limit_of(name).allows(size))
        };
        let names: Vec<&str> = names.iter().copied().filter(is_small).collect();
        let read = |name: &&str| Ok(((*name).to_owned(), source.read(name)?.into()));
        let files = threads::map(&names, read);
        Ok(Self {
            side,
            source,
            files: files.into_iter().collect::<Result<_>>()?,
        })
    }

    /// With no text yet, for a file of weights.
    pub fn listing_of(&self, file: &str) -> Document {
        Document {
            title: format!("{}, listed", self.source.title(file)),
            verbatim: false,
            ..self.document(file, String::new())
        }
    }

    /// Of a GGUF, every file but the card is made from its metadata.
    pub fn document(&self, name: &str, text: String) -> Document {
        let gguf = self.source.gguf_parts().and_then(<[_]>::first);
        if let Some(gguf) = gguf.filter(|_| name != CARD && !is_gguf(name)) {
            return Document {
                title: format!("{}, as {name}", self.source.title(gguf)),
                text,
                ..self.listing_of(gguf)
            };
        }
        Document {
            side: self.side,
            file: name.to_owned(),
            title: self.source.title(name),
            text,
            verbatim: true,
            line_ends: Default::default(),
        }
    }

    /// With its own line ends, so that a place in it is a place in the file.
    pub fn text(&self, name: &str) -> std::result::Result<Option<Document>, Finding> {
        let fault = |cause: &str| damaged(self.side, name, cause);
        match (self.files.get(name), self.source.size(name)) {
            (Some(bytes), _) => {
                let text = text::decode_verbatim(bytes)
                    .map_err(|cause| fault(&why_not_text(bytes, cause)))?;
                Ok(Some(self.document(name, text.into())))
            }
            (None, Some(_)) => Err(fault(&limit_of(name).refusal())),
            (None, None) => Ok(None),
        }
    }

    pub fn json(&self, name: &str) -> std::result::Result<Option<Section>, Finding> {
        let file = self.text(name)?.map(JsonFile::parse).transpose()?;
        Ok(file.map(JsonFile::root))
    }

    /// A card is prose, so a stray byte in it is no damage.
    pub fn card(&self) -> std::result::Result<Card, Finding> {
        let bytes = match (self.files.get(CARD), self.source.size(CARD)) {
            (Some(bytes), _) => bytes,
            (None, None) => return Ok(Card::default()),
            // It may name another target, so it cannot just be passed over.
            (None, Some(_)) => {
                let cause = limit_of(CARD).refusal();
                let message = format!("the {}'s {CARD} is not read: {cause}", self.side);
                let help = "move its images and tables to files of their own";
                return Err(Finding::new(Code::UnreadFormat, message, help));
            }
        };
        Ok(Card::parse(self.document(CARD, text::decode_lossy(bytes))))
    }
}

fn limit_of(name: &str) -> Limit {
    match name {
        CARD => limits::CARD_BYTES,
        TOKENIZER => limits::TOKENIZER_BYTES,
        _ if is_index(name) => limits::INDEX_BYTES,
        _ => limits::CONFIG_BYTES,
    }
}

fn why_not_text(bytes: &[u8], cause: String) -> String {
    let ends_in_a_character = str::from_utf8(bytes).is_err_and(|e| e.error_len().is_none());
    match sniff::likely(bytes) {
        Some(what) => what.to_owned(),
        None if ends_in_a_character || bytes.ends_with(&[0; 8]) => sniff::UNFINISHED.to_owned(),
        None => cause,
    }
}

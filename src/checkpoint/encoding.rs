//! Files that were saved with a byte-order mark. We read them, and Python's `json` does not.

use super::{Reader, TOKENIZER};
use crate::support::{text, threads};

/// An engine opens these beside the files that the audit reads.
const UNREAD: [&str; 5] = [
    "added_tokens.json",
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
    "vocab.json",
];

#[derive(Clone, Debug)]
pub struct MarkedFile {
    pub name: String,
    /// How it was saved, such as "as UTF-16".
    pub how: &'static str,
}

impl Reader<'_> {
    pub(super) fn marked_files(&self) -> Vec<MarkedFile> {
        let is_in_use = |name: &&str| *name != "vocab.json" || !self.files.contains_key(TOKENIZER);
        let unread: Vec<&str> = (UNREAD.into_iter().filter(is_in_use))
            .filter(|name| !self.files.contains_key(*name) && self.source.size(name) > Some(2))
            .collect();
        // Like a sampled row, these few bytes are not worth stopping an offline audit for.
        let peek = |name: &&str| marked(name, &self.source.try_read_range(name, 0..3).ok()??);
        let read = self.files.iter().map(|(name, bytes)| marked(name, bytes));
        read.chain(threads::map(&unread, peek)).flatten().collect()
    }
}

fn marked(name: &str, start: &[u8]) -> Option<MarkedFile> {
    let is_json = name.ends_with(".json");
    let how = match start {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] if is_json || name.ends_with(".jinja") => "as UTF-16",
        _ if is_json && start.starts_with(text::BYTE_ORDER_MARK.as_bytes()) => {
            "with a byte-order mark"
        }
        _ => return None,
    };
    let name = name.to_owned();
    Some(MarkedFile { name, how })
}

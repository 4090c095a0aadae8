//! Files that were saved with a byte-order mark, which transformers and tokenizers refuse. They are
//! read here all the same, so that one run reports every other finding too.

use encoding_rs::{Encoding, UTF_8};

use super::file_names::{CONFIG, TOKENIZER, is_index};
use super::quantisation::SIDE_FILES;
use super::reader::Reader;
use crate::finding::{Code, Finding, Fix, Side};
use crate::support::threads;

/// An engine opens these beside the files that the audit reads.
const UNREAD: [&str; 5] = [
    "added_tokens.json",
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
    "vocab.json",
];

pub fn marked_files(reader: &Reader) -> Vec<Finding> {
    let Reader {
        side,
        source,
        files,
    } = reader;
    let is_opened = |name: &&str| match side {
        Side::Draft => is_opened_of_a_draft(name),
        _ => *name != "vocab.json" || !files.contains_key(TOKENIZER),
    };
    let read = files.iter().filter(|(name, _)| is_opened(&name.as_str()));
    let read = read.map(|(name, bytes)| marked(*side, name, bytes));

    let unread = UNREAD.into_iter().filter(is_opened);
    let unread: Vec<&str> = unread.filter(|name| source.size(name) > Some(2)).collect();
    // Like a sampled row, these few bytes are not worth stopping an offline audit for.
    let peek = |name: &&str| marked(*side, name, &source.try_read_range(name, 0..3).ok()??);
    read.chain(threads::map(&unread, peek)).flatten().collect()
}

/// No engine uses a draft's tokenizer.
fn is_opened_of_a_draft(name: &str) -> bool {
    name == CONFIG || is_index(name) || SIDE_FILES.iter().any(|(file, _)| *file == name)
}

fn marked(side: Side, name: &str, start: &[u8]) -> Option<Finding> {
    let (encoding, _) = Encoding::for_bom(start)?;
    let how = match name.rsplit('.').next()? {
        "json" | "jinja" if encoding != UTF_8 => "as UTF-16",
        "json" => "with a byte-order mark",
        _ => return None,
    };
    Some(
        Finding::new(
            Code::EngineConfig,
            format!("no engine can read the {side}'s {name}, which was saved {how}"),
            "save it as UTF-8 with no byte-order mark",
        )
        .fixed_by([Fix::SaveAsUtf8 {
            side,
            file: name.to_owned(),
        }]),
    )
}

//! A record's digest of itself. The chain protects every record but the newest; this protects
//! that one from an accidental edit or a damaged disk. It is no signature.

use super::Record;
use crate::support::digest::Digest;
use crate::support::text;

pub fn blank() -> Digest {
    Digest::Sha256("0".repeat(64))
}

/// Sets the record's digest, and gives the text of its file.
pub fn seal(record: &mut Record) -> String {
    record.digest = blank();
    record.digest = Digest::sha256(text::json(record).as_bytes());
    text::json(record)
}

/// Works on the stored text, which may have fields that this release does not know.
pub fn is_intact(text: &str, digest: &Digest) -> bool {
    let blanked = text.replacen(digest.hex(), blank().hex(), 1);
    Digest::sha256(blanked.as_bytes()) == *digest
}

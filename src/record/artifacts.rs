//! Copies of a pair's small files, each named by its SHA-256.

use std::fs;
use std::path::Path;

use crate::audit::Audit;
use crate::error::{Error, Result};
use crate::support::atomic;
use crate::support::digest::Digest;

const FOLDER: &str = "artifacts";

/// Also puts back a copy that was lost or damaged.
pub fn save(pair_folder: &Path, audit: &Audit) -> Result<()> {
    let sides = [&audit.target, &audit.draft];
    for (_, bytes) in sides.iter().flat_map(|side| side.checkpoint.artifacts()) {
        let path = pair_folder.join(FOLDER).join(Digest::sha256(bytes).hex());
        if !fs::read(&path).is_ok_and(|saved| saved == **bytes) {
            atomic::replace(&path, bytes).map_err(|cause| Error::disk("write", &path, cause))?;
        }
    }
    Ok(())
}

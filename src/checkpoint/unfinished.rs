//! What shows that a download has not finished, apart from a file that is cut short.

use super::fault::damaged;
use super::file_names::promised_shards;
use super::reader::Reader;
use crate::finding::{Code, Finding, Side};
use crate::support::sniff::UNFINISHED;

/// Browsers and download tools add these to a file's name until it is whole.
const ENDINGS: [&str; 6] = [
    ".incomplete",
    ".part",
    ".partial",
    ".crdownload",
    ".download",
    ".tmp",
];
const HELP: &str = "finish the download, or begin it again";

impl Reader<'_> {
    /// For a file that is absent, and whose name `is_wanted`.
    pub(super) fn unfinished(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Finding> {
        let is_partial = |name: &&str| {
            ENDINGS
                .iter()
                .any(|ending| name.strip_suffix(ending).is_some_and(&is_wanted))
        };
        let file = self.source.top_level_names().find(is_partial)?;
        let message = format!(
            "the {} has only {file}, from a download that did not finish",
            self.side
        );
        Some(Finding::new(Code::MissingFile, message, HELP))
    }

    /// For the weight files that are there, with or without an index.
    pub(super) fn require_finished(&self, files: &[String]) -> Result<(), Finding> {
        // aria2 gives a file its full size at once, and removes this one when it has filled it.
        let is_filling = |file: &&String| self.source.size(&format!("{file}.aria2")).is_some();
        match files
            .iter()
            .find(is_filling)
            .filter(|_| self.source.is_folder())
        {
            Some(file) => {
                let cause = format!("{UNFINISHED}: {file}.aria2 lies beside it");
                Err(damaged(self.side, file, &cause))
            }
            None => Ok(()),
        }
    }

    /// With no index, the names of shards still say how many there should be. A draft may well be
    /// a few shards of a model: those with its MTP layer.
    pub(super) fn too_few(&self, files: &[String]) -> Option<Finding> {
        let count = promised_shards(files.first()?)
            .filter(|count| self.side == Side::Target && *count > files.len())?;
        let message = format!(
            "the {} has {} of its {count} shards and no index, as after a download that did not \
             finish",
            self.side,
            files.len()
        );
        Some(Finding::new(Code::MissingFile, message, HELP))
    }
}

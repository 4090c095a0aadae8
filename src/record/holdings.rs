//! Whether a recorded model can still be had, byte for byte.

use std::path::Path;

use crate::audit::{ModelEntry, Shelf};
use crate::error::Result;
use crate::finding::{Code, Finding, Side};
use crate::pair::Reference;
use crate::source::{Restored, Source};
use crate::support::text::some_of;

const FROM_A_BUNDLE: &str = "`restore --from` brings it back from a bundle";

#[derive(Clone, Copy)]
pub struct Holding<'a> {
    pub shelf: &'a Shelf<'a>,
    pub pair_folder: &'a Path,
    pub side: Side,
    pub model: &'a ModelEntry,
}

impl Holding<'_> {
    /// Where its files are read from. A repository that a bundle restored is a folder, to be hashed.
    pub fn place(&self) -> Result<Reference> {
        let reference = self.model.origin.reference(self.pair_folder)?;
        Ok(match Restored::of(self.pair_folder).holding(&reference) {
            Some(path) => Reference::Folder {
                name: path.display().to_string(),
                path,
            },
            None => reference,
        })
    }

    /// Nothing if it is all there. An error says that the question could not be answered.
    pub fn fault(&self) -> Result<Option<Finding>> {
        let (place, side) = (self.place()?, self.side);
        let name = self.model.origin.in_full();
        let gone = |why: &str, help: String| {
            let message = format!("the recorded {side}, {name}, can no longer be had: {why}");
            Ok(Some(Finding::new(Code::Gone, message, help)))
        };
        if matches!(&place, Reference::Folder { path, .. } if !path.is_dir()) {
            return gone(
                "there is no such folder",
                format!("put it back; {FROM_A_BUNDLE}"),
            );
        }
        let source = match self.shelf.source(&place, None) {
            Err(error) if error.is_not_found => {
                let help = format!(
                    "if it was deleted or force-pushed, {FROM_A_BUNDLE}, which `export --as bundle \
                     --offline` can make where it is still cached; if it is private, set HF_TOKEN"
                );
                return gone("the hub has no such repository or commit", help);
            }
            opened => opened?,
        };
        let differences = self.differences(&place, &source)?;
        Ok((!differences.is_empty()).then(|| {
            let message = format!(
                "the {side}, {name}, is not as recorded: {}",
                differences.join("; ")
            );
            let help = format!(
                "if the change is meant, `upgrade` tests and records it; if not, {FROM_A_BUNDLE}"
            );
            Finding::new(Code::FilesDiffer, message, help)
        }))
    }

    /// Whether every file is on this machine, so that the hub is not needed.
    pub fn is_at_hand(&self) -> bool {
        let source = self
            .place()
            .and_then(|place| self.shelf.source(&place, None));
        source.is_ok_and(|source| self.model.files.keys().all(|name| source.is_at_hand(name)))
    }

    fn differences(&self, place: &Reference, source: &Source) -> Result<Vec<String>> {
        let (mut missing, mut changed, mut extra) = (Vec::new(), Vec::new(), Vec::new());
        for (name, file) in &self.model.files {
            if !source.has(name, file.size, &file.digest)? {
                let list = if source.size(name).is_some() {
                    &mut changed
                } else {
                    &mut missing
                };
                list.push(name.clone());
            }
        }
        // A commit cannot gain a file. A folder can, and an engine may prefer the new one.
        if source.is_folder() {
            let opened = self.shelf.open(self.side, place, None)?;
            extra.extend(
                opened
                    .file_names()
                    .filter(|name| !self.model.files.contains_key(name)),
            );
        }
        let groups = [("changed", changed), ("missing", missing), ("extra", extra)];
        let present = groups.iter().filter(|(_, names)| !names.is_empty());
        Ok(present
            .map(|(word, names)| format!("{word} {}", some_of(names)))
            .collect())
    }
}

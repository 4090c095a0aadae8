//! Whether a recorded model can still be had, byte for byte.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::artifacts::Artifacts;
use crate::audit::{
    CheckpointCache, ModelEntry, is_listed_in_format_1, served_names, statements_of,
};
use crate::checkpoint::{CARD, Role};
use crate::error::Result;
use crate::finding::{Code, Finding, Side};
use crate::pair::Reference;
use crate::pair::is_a_model;
use crate::source::{Restored, Source};
use crate::support::limits::CARD_BYTES;
use crate::support::text::some_of;

const FROM_A_BUNDLE: &str = "if you have exported a bundle, `restore --from` brings it back";

#[derive(Clone, Copy)]
pub struct RecordedModel<'a> {
    pub checkpoints: &'a CheckpointCache<'a>,
    pub pair_folder: &'a Path,
    pub side: Side,
    pub model: &'a ModelEntry,
}

impl RecordedModel<'_> {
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

    /// A restored GGUF is opened as its repository, since its files' names begin at the top of that.
    pub fn source(&self, place: &Reference) -> Result<Arc<Source>> {
        let recorded = self.model.origin.reference(self.pair_folder)?;
        let copy = Restored::of(self.pair_folder).holding(&recorded);
        match place {
            Reference::Folder { path, .. } if path.is_file() && copy.as_ref() == Some(path) => {
                self.checkpoints.source(&recorded, Some(self.pair_folder))
            }
            _ => self.checkpoints.source(place, None),
        }
    }

    /// Nothing if it is all there. An error says that the question could not be answered.
    pub fn fault(&self) -> Result<Option<Finding>> {
        let found = self.examine(&self.place()?)?;
        Ok(found.filter(|finding| finding.code != Code::HarmlessChange))
    }

    /// As `fault`, for the files at `place`, and with a note where only a card's wording differs.
    pub fn examine(&self, place: &Reference) -> Result<Option<Finding>> {
        let name = self.model.origin.in_full();
        let side = self.side;
        let gone = |why: &str, help: String| {
            let message = format!("the recorded {side}, {name}, can no longer be had: {why}");
            Ok(Some(Finding::new(Code::Gone, message, help)))
        };
        if matches!(place, Reference::Folder { path, .. } if !is_a_model(path)) {
            return gone(
                "there is no such folder",
                format!("put it back; {FROM_A_BUNDLE}"),
            );
        }
        let source = match self.source(place) {
            Err(error) if error.is_not_found => {
                let help = format!(
                    "if it is private, set HF_TOKEN; if it was deleted or force-pushed, `export --as bundle \
                     --with-target --offline` saves it where it is still cached; {FROM_A_BUNDLE}"
                );
                return gone("the hub has no such repository or commit", help);
            }
            opened => opened?,
        };
        let groups = self.differences(place, &source)?;
        let differing = || groups.iter().flat_map(|(_, names)| names);
        if differing().next().is_none() {
            return Ok(None);
        }
        if differing().all(|name| name == CARD) && self.card_states_the_same(&source)? {
            let message =
                format!("the {side}'s card has changed, and names the same models and licence");
            let help = "`draftlock lock` records the new card";
            return Ok(Some(Finding::new(Code::HarmlessChange, message, help)));
        }
        let present = groups.iter().filter(|(_, names)| !names.is_empty());
        let words: Vec<String> = present
            .map(|(word, names)| format!("{word} {}", some_of(names)))
            .collect();
        let message = format!(
            "the {side}, {name}, is not as recorded: {}",
            words.join("; ")
        );
        let help = format!(
            "if the change is meant, `upgrade` tests and records it; if not, {}",
            self.way_back(differing())
        );
        Ok(Some(Finding::new(Code::FilesDiffer, message, help)))
    }

    fn way_back<'a>(&self, differing: impl Iterator<Item = &'a String>) -> String {
        let step = |name: &String| match self.model.files.get(name) {
            None => Some(format!("remove {name}")),
            Some(file) if file.saved => Some(format!(
                "copy the pair's artifacts/{} to {name}",
                file.digest.hex()
            )),
            Some(_) => None,
        };
        match differing.map(step).collect::<Option<Vec<_>>>() {
            Some(steps) => format!("undo it: {}", some_of(&steps)),
            None => format!(
                "put the recorded files back from where they were made or backed up, since a record \
                 has only their digests; {FROM_A_BUNDLE}"
            ),
        }
    }

    /// No card states as much as an empty one.
    fn card_states_the_same(&self, source: &Source) -> Result<bool> {
        let pair_folder = self.pair_folder;
        let copy = || Artifacts { pair_folder }.copy_of(self.model, CARD);
        let recorded = match self.model.files.get(CARD) {
            Some(file) => file
                .statements
                .clone()
                .or_else(|| Some(statements_of(&copy()?))),
            None => Some(statements_of(b"")),
        };
        let card = match source.size(CARD) {
            Some(size) if !CARD_BYTES.allows(size) => return Ok(false),
            Some(_) => source.read(CARD)?,
            None => Vec::new(),
        };
        Ok(recorded == Some(statements_of(&card)))
    }

    /// Whether every file is on this machine, so that the hub is not needed.
    pub fn is_at_hand(&self) -> bool {
        let source = self
            .place()
            .and_then(|place| self.checkpoints.source(&place, None));
        source.is_ok_and(|source| {
            // An engine downloads one format of the weights, so the others need not be here.
            let is_safetensors = |name: &String| name.ends_with(".safetensors");
            let has_safetensors = self.model.files.keys().any(is_safetensors);
            let is_needed = |name: &&String| match Role::of(name) {
                Role::Weights => is_safetensors(name) || !has_safetensors,
                _ => is_listed_in_format_1(name),
            };
            self.model
                .files
                .keys()
                .filter(is_needed)
                .all(|name| source.is_at_hand(name))
        })
    }

    fn differences(
        &self,
        place: &Reference,
        source: &Source,
    ) -> Result<[(&'static str, Vec<String>); 3]> {
        let mut missing = Vec::new();
        let mut changed = Vec::new();
        let mut extra = Vec::new();
        for (name, file) in self.model.files_beside(self.model) {
            if !source.has(name, file.size, &file.digest)? {
                let list = if source.size(name).is_some() {
                    &mut changed
                } else {
                    &mut missing
                };
                list.push(name.to_owned());
            }
        }
        // An engine may prefer a new file to the recorded ones.
        if self.model.all_files {
            extra = served_names(source)?;
        } else if source.is_folder() {
            let opened = self.checkpoints.open(self.side, place, None)?;
            let weights = opened.checkpoint.tensors.iter().flat_map(|t| t.files());
            let listed = served_names(source)?
                .into_iter()
                .filter(|name| is_listed_in_format_1(name));
            extra = BTreeSet::from_iter(weights.chain(listed))
                .into_iter()
                .collect();
        }
        extra.retain(|name| !self.model.files.contains_key(name));
        Ok([("changed", changed), ("missing", missing), ("extra", extra)])
    }
}

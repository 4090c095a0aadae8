//! Copies of a pair's small files and of its prompts, each named by its SHA-256.

use std::fs;
use std::path::{Path, PathBuf};

use super::Record;
use crate::audit::{Audit, FileEntry, ModelEntry, Shelf};
use crate::error::{Error, Result};
use crate::finding::Side;
use crate::support::digest::Digest;
use crate::support::{atomic, secrets};
use crate::trial::{Plan, PromptSet};

pub const FOLDER: &str = "artifacts";

pub struct Artifacts<'a> {
    pub pair_folder: &'a Path,
}

impl Artifacts<'_> {
    /// Saves what `record` calls saved, and the prompts, which it then calls so too. A copy that was
    /// lost or damaged is put back.
    pub fn save_for(&self, record: &mut Record, audit: &Audit, plan: Option<&Plan>) -> Result<()> {
        for (side, opened) in [(Side::Target, &audit.target), (Side::Draft, &audit.draft)] {
            if audit.pair.intent.keeps_copies(side) {
                (opened.checkpoint.artifacts()).try_for_each(|(_, bytes)| self.save(bytes))?;
            }
        }
        if let Some(Plan { prompts, .. }) = plan.filter(|_| record.trial.is_some())
            && prompts.digest() != PromptSet::built_in().digest()
            && secrets::redact(&prompts.text) == prompts.text
        {
            self.save(prompts.text.as_bytes())?;
            record.prompts_saved = true;
        }
        Ok(())
    }

    pub fn save(&self, bytes: &[u8]) -> Result<()> {
        // A checkout that converted line endings would give every copy another digest.
        let attributes = self.pair_folder.join(".gitattributes");
        if !attributes.exists() {
            let rule = format!("{FOLDER}/* -text\n");
            atomic::replace(&attributes, rule.as_bytes())
                .map_err(|e| Error::disk("write", &attributes, e))?;
        }
        let path = self.path(&Digest::sha256(bytes));
        if !fs::read(&path).is_ok_and(|saved| saved == bytes) {
            atomic::replace(&path, bytes).map_err(|cause| Error::disk("write", &path, cause))?;
        }
        Ok(())
    }

    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.pair_folder.join(FOLDER).join(digest.hex())
    }

    /// The copy, if it is there and sound.
    pub fn read(&self, digest: &Digest) -> Option<Vec<u8>> {
        let bytes = fs::read(self.path(digest)).ok()?;
        (Digest::sha256(&bytes) == *digest).then_some(bytes)
    }

    /// A small file of a recorded model: the copy, or else the model's own if that is still the same.
    pub fn read_or_fetch(&self, shelf: &Shelf, model: &ModelEntry, name: &str) -> Option<Vec<u8>> {
        let FileEntry { size, digest, .. } = model.files.get(name)?;
        self.read(digest).or_else(|| {
            let reference = model.origin.reference(self.pair_folder).ok()?;
            let source = shelf.source(&reference, Some(self.pair_folder)).ok()?;
            source.size(name).filter(|found| found == size)?;
            let bytes = source.read(name).ok()?;
            digest.matches(*size, &bytes[..]).ok()?.then_some(bytes)
        })
    }

    /// The prompts of the record's trial, if they are built in or there is a sound copy.
    pub fn prompts(&self, record: &Record) -> Option<PromptSet> {
        let (set, built_in) = (&record.trial.as_ref()?.prompt_set, PromptSet::built_in());
        if set.digest == built_in.digest() {
            return Some(built_in);
        }
        PromptSet::from_bytes(&set.name, &self.path(&set.digest), &self.read(&set.digest)?).ok()
    }
}

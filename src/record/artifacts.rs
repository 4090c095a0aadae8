//! Copies of a pair's small files and of its prompts, each named by its SHA-256.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Record;
use crate::audit::{Audit, CheckpointCache, FileEntry, ModelEntry, NamedFile};
use crate::error::{Error, Result};
use crate::support::digest::Digest;
use crate::support::{atomic, secrets};
use crate::trial::PromptSet;

pub const FOLDER: &str = "artifacts";
/// Enough for a line of any prompt file, and too few for a telephone or a card.
const MOST_ID_DIGITS: usize = 6;
const MOST_CATEGORY_BYTES: usize = 32;

pub struct Artifacts<'a> {
    pub pair_folder: &'a Path,
}

impl Artifacts<'_> {
    /// Saves what `record` calls saved, and `prompts`, which it then calls so too. A copy that was
    /// lost or damaged is put back.
    pub fn save_for(
        &self,
        record: &mut Record,
        audit: &Audit,
        prompts: Option<&PromptSet>,
    ) -> Result<()> {
        for ((_, model), opened) in record
            .deployment
            .models()
            .zip([&audit.target, &audit.draft])
        {
            for (name, bytes) in opened.checkpoint.artifacts() {
                if model.files.get(name).is_some_and(|file| file.saved) {
                    self.save(bytes)?;
                }
            }
        }
        let is_saved = |named: &NamedFile| named.files.values().any(|file| file.saved);
        if record.deployment.named_files.iter().flatten().any(is_saved) {
            let saved = audit
                .named_files()
                .into_iter()
                .filter(|found| is_saved(&found.entry));
            saved
                .filter_map(|found| found.text)
                .try_for_each(|text| self.save(text.as_bytes()))?;
        }
        if let Some(prompts) = prompts.filter(|_| record.trial.is_some())
            && prompts.digest() != PromptSet::built_in().digest()
        {
            if secrets::holds_a_secret(&prompts.text) {
                let message = format!(
                    "{} holds a key or password, so no copy of it is kept",
                    prompts.name
                );
                return Err(
                    Error::input(message).help("take the secret out, or leave out --keep-prompts")
                );
            }
            self.save(prompts.text.as_bytes())?;
            record.prompts_saved = true;
        }
        Ok(())
    }

    /// A checkout that converted line endings would give every copy another digest. In the user's own
    /// `.gitattributes` the last line about them wins, so ours goes after it.
    fn keep_line_endings(&self) -> Result<()> {
        let path = self.pair_folder.join(".gitattributes");
        let rule = format!("{FOLDER}/* -text");
        let mut bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|cause| Error::disk("read", &path, cause))?,
        };
        let text = String::from_utf8_lossy(&bytes);
        let last = text
            .lines()
            .rfind(|line| line.contains("text") || line.contains("eol"));
        if last.map(str::trim) == Some(&rule) {
            return Ok(());
        }
        if bytes.last().is_some_and(|last| *last != b'\n') {
            bytes.push(b'\n');
        }
        bytes.extend(format!("{rule}\n").bytes());
        atomic::replace(&path, &bytes).map_err(|cause| Error::disk("write", &path, cause))
    }

    pub fn save(&self, bytes: &[u8]) -> Result<()> {
        self.keep_line_endings()?;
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
        if Digest::sha256(&bytes) == *digest {
            return Some(bytes);
        }
        // A checkout may have converted its line endings after all.
        let as_saved = String::from_utf8(bytes)
            .ok()?
            .replace("\r\n", "\n")
            .into_bytes();
        (Digest::sha256(&as_saved) == *digest).then_some(as_saved)
    }

    /// The copy of a recorded model's file.
    pub fn copy_of(&self, model: &ModelEntry, name: &str) -> Option<Vec<u8>> {
        self.read(&model.files.get(name)?.digest)
    }

    /// A small file of a recorded model: the copy, or else the model's own if that is still the same.
    pub fn read_or_fetch(
        &self,
        checkpoints: &CheckpointCache,
        model: &ModelEntry,
        name: &str,
    ) -> Option<Vec<u8>> {
        let FileEntry { size, digest, .. } = model.files.get(name)?;
        self.read(digest).or_else(|| {
            let reference = model.origin.reference(self.pair_folder).ok()?;
            let source = checkpoints
                .source(&reference, Some(self.pair_folder))
                .ok()?;
            source.size(name).filter(|found| found == size)?;
            let bytes = source.read(name).ok()?;
            digest.matches(*size, &bytes[..]).ok()?.then_some(bytes)
        })
    }

    /// The prompts of the record's trial, if they are built in or there is a sound copy.
    pub fn prompts(&self, record: &Record) -> Option<PromptSet> {
        let set = &record.trial.as_ref()?.prompt_set;
        let built_in = PromptSet::built_in();
        if set.digest == built_in.digest() {
            return Some(built_in);
        }
        PromptSet::from_bytes(&set.name, &self.path(&set.digest), &self.read(&set.digest)?).ok()
    }
}

impl PromptSet {
    /// With only such ids and categories as say nothing of a customer. Results repeat them, and a
    /// request log may have an address or the request itself in either.
    pub fn for_a_record(mut self) -> Self {
        let is_ours = self.digest() == Self::built_in().digest();
        let is_a_number = |text: &str| text.len() <= MOST_ID_DIGITS && text.parse::<u32>().is_ok();
        let is_a_label = |text: &String| {
            let is_plain = |c: char| c.is_ascii_lowercase() || "-_".contains(c);
            text.len() <= MOST_CATEGORY_BYTES && text.chars().all(is_plain)
        };
        for (place, prompt) in (1..).zip(&mut self.prompts).filter(|_| !is_ours) {
            if !is_a_number(prompt.id.trim_start_matches("line-")) {
                prompt.id = format!("prompt-{place}");
            }
            prompt.category = prompt.category.take().filter(is_a_label);
        }
        self
    }
}

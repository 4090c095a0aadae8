//! Reads a bundle. An entry's name is only ever looked up among the record's files, and never used
//! as a path, and nothing but regular files is read.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tempfile::TempDir;

use super::archive::{Archive, Entry, is_overrun};
use super::manifest::{MANIFEST, Manifest, Owner, PROMPTS, RECORD, SCHEMA_VERSION};
use crate::error::{Error, Result};
use crate::finding::Side;
use crate::record::stored::RESTORE_IT;
use crate::record::{Fault, Record, Stored};
use crate::source::is_inside;
use crate::support::digest::Digest;
use crate::support::limits::RECORD_BYTES;
use crate::support::{atomic, bounded, interrupt, progress, sniff, text};

const EXPORT_AGAIN: &str = "the bundle is damaged or was altered; copy or export it again";

pub struct Bundle {
    path: PathBuf,
    pub manifest: Manifest,
    pub stored: Stored,
}

/// A bundle's files in a scratch folder, each known to have its recorded digest.
pub struct Unpacked {
    files: BTreeMap<String, PathBuf>,
    _scratch: (TempDir, interrupt::Guard),
}

impl Bundle {
    /// Reads the manifest and the record alone.
    pub fn open(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            schema_version: u32,
        }
        let mut archive = archive(path)?;
        let mut entries = archive.entries().map_err(|cause| damaged(path, cause))?;
        let manifest = document(path, entries.next(), MANIFEST)?.ok_or_else(|| no_bundle(path))?;
        let manifest = text::decode(&manifest)
            .and_then(|text| bounded::check_json(&text).map(|()| text))
            .map_err(|cause| damaged(path, format!("{MANIFEST}: {cause}")))?;
        if let Ok(Versioned { schema_version }) = serde_json::from_str(&manifest)
            && schema_version > SCHEMA_VERSION
        {
            let cause = format!(
                "it has format {schema_version}, and this draftlock reads up to {SCHEMA_VERSION}"
            );
            return Err(
                Error::unreadable(path, cause).help("a newer format needs a newer draftlock")
            );
        }
        let manifest = serde_json::from_str(&manifest)
            .map_err(|e| damaged(path, format!("{MANIFEST}: {e}")))?;
        let record = document(path, entries.next(), RECORD)?
            .ok_or_else(|| damaged(path, format!("{RECORD} is absent or cut short")))?;
        let stored = Stored::parse(path.join(RECORD), &record).map_err(|fault| match fault {
            Fault::Unreadable(error) if error.help.as_deref() != Some(RESTORE_IT) => error,
            other => Error::from(other).help(EXPORT_AGAIN),
        })?;
        for (_, model) in stored.record.deployment.models() {
            model
                .origin
                .reference(Path::new("."))
                .map_err(|error| damaged(path, error.message))?;
        }
        if let Some(name) = name_outside(&stored.record) {
            let cause = format!("its record lists `{name}`, which is outside a model's folder");
            return Err(damaged(path, cause));
        }
        Ok(Self {
            path: path.to_owned(),
            manifest,
            stored,
        })
    }

    /// Unpacks into a scratch folder inside `folder`, from where a file can be moved in one step.
    pub fn unpack(&self, folder: &Path) -> Result<Unpacked> {
        let path = &self.path;
        let record = &self.stored.record;
        let members = self.manifest.members(record).into_iter();
        let mut expected: BTreeMap<String, (Option<u64>, &Digest)> = members
            .map(|m| (m.entry_name(), (Some(m.file.size), &m.file.digest)))
            .collect();
        let trial = record.trial.as_ref().filter(|_| self.manifest.prompts);
        expected.extend(trial.map(|trial| (PROMPTS.to_owned(), (None, &trial.prompt_set.digest))));

        let scratch = interrupt::guarded(|| {
            tempfile::Builder::new()
                .prefix(atomic::PARTIAL)
                .tempdir_in(folder)
        });
        let scratch = scratch.map_err(|cause| Error::disk("write to", folder, cause))?;
        let mut archive = archive(path)?;
        let mut files = BTreeMap::new();
        for entry in archive
            .entries()
            .map_err(|cause| damaged(path, cause))?
            .skip(2)
        {
            let entry = entry.map_err(|cause| damaged(path, cause))?;
            let name = name_of(&entry);
            let found = entry.size();
            let wanted = expected
                .remove(&name)
                .filter(|_| entry.header().entry_type().is_file());
            let Some((size, digest)) = wanted else {
                return Err(damaged(
                    path,
                    format!("it holds `{name}`, which is no file of its record"),
                ));
            };
            let copy = scratch.0.path().join(files.len().to_string());
            let is_sound = size.is_none_or(|size| size == found)
                && self.extract(entry, &name, &copy, digest)?;
            if !is_sound {
                return Err(damaged(
                    path,
                    format!("{name} is cut short, or is not the recorded file"),
                ));
            }
            files.insert(name, copy);
        }
        match expected.keys().next() {
            Some(name) => Err(damaged(path, format!("it lacks {name}"))),
            None => Ok(Unpacked {
                files,
                _scratch: scratch,
            }),
        }
    }

    /// Says whether what was written has `digest`.
    fn extract(&self, entry: Entry, name: &str, to: &Path, digest: &Digest) -> Result<bool> {
        let size = entry.size();
        let unwritable = |cause| Error::disk("write", to, cause);
        let bar = progress::bytes(&format!("unpacking {name}"), size);
        let mut copying = Copying {
            from: bar.wrap_read(entry),
            to: File::create_new(to).map_err(unwritable)?,
            write_failed: false,
        };
        let is_sound = digest.matches(size, &mut copying).map_err(|cause| {
            if copying.write_failed {
                unwritable(cause)
            } else {
                damaged(&self.path, cause)
            }
        })?;
        copying.to.sync_all().map_err(unwritable)?;
        Ok(is_sound)
    }
}

impl Unpacked {
    pub fn read(&self, side: Side, name: &str) -> Option<Vec<u8>> {
        fs::read(self.files.get(&format!("{side}/{name}"))?).ok()
    }

    pub fn prompts(&self) -> Option<Vec<u8>> {
        fs::read(self.files.get(PROMPTS)?).ok()
    }

    pub fn has_named(&self, index: usize) -> bool {
        let prefix = Owner::Named(index).prefix();
        self.files.keys().any(|entry| entry.starts_with(&prefix))
    }

    pub fn read_named(&self, index: usize, name: &str) -> Option<Vec<u8>> {
        fs::read(self.files.get(&(Owner::Named(index).prefix() + name))?).ok()
    }

    /// Moves every file of one side into `folder`.
    pub fn move_to(&self, side: Side, folder: &Path) -> Result<()> {
        self.move_all(Owner::Model(side), folder)
    }

    pub fn move_named(&self, index: usize, folder: &Path) -> Result<()> {
        self.move_all(Owner::Named(index), folder)
    }

    fn move_all(&self, owner: Owner, folder: &Path) -> Result<()> {
        for (entry, scratch) in &self.files {
            if let Some(name) = entry.strip_prefix(&owner.prefix()) {
                let path = folder.join(name);
                atomic::rename(scratch, &path)
                    .map_err(|cause| Error::disk("write", &path, cause))?;
            }
        }
        Ok(())
    }
}

/// Writes what is read through it, so that a file is copied and hashed in one pass.
struct Copying<R> {
    from: R,
    to: File,
    write_failed: bool,
}

impl<R: Read> Read for Copying<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.from.read(buffer)?;
        self.to
            .write_all(&buffer[..count])
            .inspect_err(|_| self.write_failed = true)?;
        Ok(count)
    }
}

fn name_outside(record: &Record) -> Option<&String> {
    let of_models = record
        .deployment
        .models()
        .flat_map(|(_, model)| model.files.keys());
    let named = record.deployment.named_files.iter().flatten();
    let mut names =
        of_models.chain(named.flat_map(|named| named.files.keys().chain([&named.name])));
    names.find(|name| !is_inside(name) || name.contains('\\'))
}

fn archive(path: &Path) -> Result<Archive> {
    Archive::open(path).map_err(|cause| Error::unreadable(path, cause))
}

/// The whole of an entry, if it is there and has this name.
fn document(path: &Path, entry: Option<io::Result<Entry>>, name: &str) -> Result<Option<Vec<u8>>> {
    let mut entry = match entry {
        Some(Ok(entry)) if name_of(&entry) == name => entry,
        Some(Err(cause)) if is_overrun(&cause) => return Err(damaged(path, cause)),
        _ => return Ok(None),
    };
    RECORD_BYTES
        .check(entry.size())
        .map_err(|cause| damaged(path, format!("{name}: {cause}")))?;
    let mut bytes = Vec::new();
    let is_whole = entry
        .read_to_end(&mut bytes)
        .is_ok_and(|size| size as u64 == entry.size());
    Ok(is_whole.then_some(bytes))
}

fn no_bundle(path: &Path) -> Error {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
    let cause = match sniff::likely(&start) {
        Some(what) => what.to_owned(),
        None if start.starts_with(MANIFEST.as_bytes()) => sniff::UNFINISHED.to_owned(),
        None => format!("it is no bundle, which is a tar archive that begins with {MANIFEST}"),
    };
    Error::unreadable(path, cause)
        .help("`draftlock export --as bundle` writes one; if it was compressed, undo that first")
}

fn name_of(entry: &Entry) -> String {
    String::from_utf8_lossy(&entry.path_bytes()).into_owned()
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::unreadable(path, cause).help(EXPORT_AGAIN)
}

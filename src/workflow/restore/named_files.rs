//! Brings back the files that a record's engine settings name.

use std::path::{Path, PathBuf};

use crate::audit::{NamedFile, named_files, project_of};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding};
use crate::pair::{EngineTable, RESTORED_FOLDER};
use crate::record::Record;
use crate::record::artifacts::Artifacts;
use crate::record::bundle::Unpacked;
use crate::support::atomic;
use crate::support::digest::Digest;

/// A named file that is no longer as recorded, and of which there is a copy.
pub struct Replacement {
    index: usize,
    named: NamedFile,
    /// The path that the settings give now.
    value: String,
}

/// Adds a finding for each that differs from the record and cannot be put back.
pub fn replacements(
    record: &Record,
    engine: Option<&EngineTable>,
    artifacts: &Artifacts,
    bundle: Option<&Unpacked>,
    findings: &mut Vec<Finding>,
) -> Vec<Replacement> {
    let recorded = record.deployment.named_files.as_deref().unwrap_or_default();
    let today = named_files(engine, Some(artifacts.pair_folder));
    let words = || {
        engine
            .iter()
            .flat_map(|e| e.args.iter().chain(e.env.values()))
    };
    let mut replacements = Vec::new();
    for (index, named) in recorded.iter().enumerate() {
        let found = named.among(recorded, &today);
        if named.files.is_empty() || found.is_some_and(|found| found.entry.has_the_files_of(named))
        {
            continue;
        }
        let has_a_copy = bundle.is_some_and(|bundle| bundle.has_named(index))
            || named
                .files
                .values()
                .all(|file| artifacts.read(&file.digest).is_some());
        let help =
            "put the recorded file back, from version control or with `restore --from` a bundle";
        match found {
            Some(found) if has_a_copy && words().any(|word| word.contains(&found.value)) => {
                let named = named.clone();
                let value = found.value.clone();
                replacements.push(Replacement {
                    index,
                    named,
                    value,
                });
            }
            Some(found) if !found.entry.files.is_empty() => {
                let message = format!("{named} is not as recorded, and there is no copy of it");
                findings.push(Finding::new(Code::FilesDiffer, message, help));
            }
            _ => {
                let message = format!("{named} is not on this machine, and there is no copy of it");
                findings.push(Finding::new(Code::NotConfirmed, message, help));
            }
        }
    }
    replacements
}

impl Replacement {
    /// Writes the copy into the pair's folder, and points `engine` at it. The user's own file stays.
    pub fn carry_out(
        &self,
        engine: &mut EngineTable,
        artifacts: &Artifacts,
        bundle: Option<&Unpacked>,
    ) -> Result<()> {
        let files = &self.named.files;
        let pair_folder = artifacts.pair_folder;
        let digests: String = files.values().map(|file| file.digest.hex()).collect();
        let name = format!("files-{:.12}", Digest::sha256(digests.as_bytes()).hex());
        let copies = files
            .iter()
            .map(|(name, file)| Some((name, artifacts.read(&file.digest)?)));
        let copies: Option<Vec<_>> = copies.collect();
        // What is not in artifacts/ is not for git.
        let inside = match copies {
            Some(_) => PathBuf::from(name),
            None => Path::new(RESTORED_FOLDER).join(name),
        };
        let folder = pair_folder.join(&inside);
        match (copies, bundle) {
            (None, Some(bundle)) => bundle.move_named(self.index, &folder)?,
            (copies, _) => {
                for (name, bytes) in copies.into_iter().flatten() {
                    let path = folder.join(name);
                    atomic::replace(&path, &bytes)
                        .map_err(|cause| Error::disk("write", &path, cause))?;
                }
            }
        }
        let real = folder
            .canonicalize()
            .map_err(|cause| Error::disk("read", &folder, cause))?;
        let shown = project_of(pair_folder).and_then(|project| real.strip_prefix(project).ok());
        let path = shown
            .unwrap_or(&real)
            .join(&self.named.name)
            .display()
            .to_string();
        engine.replace_path(&self.value, &path);
        Ok(())
    }
}

//! Writes a bundle. The same record always gives the same bytes.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tar::{Builder, Header};

use super::manifest::{MANIFEST, Manifest, Member, Owner, PROMPTS, RECORD, SCHEMA_VERSION};
use crate::audit::{
    CheckpointCache, Located, holds_a_secret, is_a_file_with_a_secret, named_files,
};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding, Side};
use crate::pair::Pair;
use crate::record::artifacts::Artifacts;
use crate::record::availability::RecordedModel;
use crate::record::{Record, Stored, Tool, settings};
use crate::support::{progress, secrets};

/// All that goes into a bundle, found and checked before its first byte is written.
pub struct Packing {
    entries: Vec<(String, Content)>,
    /// What a server needs, and the bundle lacks.
    pub warnings: Vec<Finding>,
}

enum Content {
    Bytes(Vec<u8>),
    File { path: PathBuf, size: u64 },
}

impl Packing {
    /// The finding names what can no longer be had.
    pub fn gather(
        checkpoints: &CheckpointCache,
        name: &str,
        pair_folder: &Path,
        stored: &Stored,
        with_target: bool,
    ) -> Result<std::result::Result<Self, Finding>> {
        let record = &stored.record;
        let artifacts = Artifacts { pair_folder };
        // Format 1 kept some secrets. They are hidden when it is read, but a bundle has its very text.
        let was_hidden = || {
            serde_json::from_str::<Record>(&stored.text)
                .is_ok_and(|raw| raw.pair_file != record.pair_file)
        };
        if record.is_of_format_1() && (secrets::holds_a_secret(&stored.text) || was_hidden()) {
            let message = format!(
                "record {} holds a key or password, which no bundle may",
                record.number
            );
            return Err(Error::input(message)
                .help("change that secret, and bundle the record that `lock` then writes"));
        }
        let prompts = record.kept_prompts().map(|digest| artifacts.read(digest));
        if prompts == Some(None) {
            let message = "the saved copy of the record's prompts is missing or was changed";
            return Ok(Err(Finding::new(
                Code::PromptsDiffer,
                message,
                "restore it from version control",
            )));
        }
        let local =
            Pair::load(pair_folder).map_or_else(|_| record.pair_file.clone(), |pair| pair.intent);
        let models: Vec<RecordedModel> = record
            .deployment
            .models()
            .map(|(side, model)| RecordedModel {
                checkpoints,
                pair_folder,
                side,
                model,
            })
            .collect();
        let mut manifest = Manifest {
            schema_version: SCHEMA_VERSION,
            tool: Tool::this(),
            name: name.to_owned(),
            weights: Vec::new(),
            prompts: prompts.is_some(),
            left_out: BTreeSet::new(),
        };
        let mut warnings = Vec::new();
        let mut withheld = Vec::new();
        for recorded in &models {
            let side = recorded.side;
            let is_target = recorded.side == Side::Target;
            let copies = local.copies(side).or(record.pair_file.copies(side));
            let may_go = (is_target && with_target) || may_be_passed_on(recorded, copies);
            if may_go && (with_target || !is_target) {
                manifest.weights.push(side);
            } else {
                warnings.push(without_weights(recorded));
            }
            withheld.extend(Some(side).filter(|_| !may_go));
        }

        let engine = settings::with_local_values(&record.pair_file, &local).engine;
        let today = named_files(engine.as_ref(), Some(pair_folder));
        let mut members = Vec::new();
        for member in manifest.members(record) {
            let content = match member.owner {
                Owner::Named(index) => of_named(record, index, &member, &artifacts, &today),
                Owner::Model(side) if withheld.contains(&side) => None,
                Owner::Model(side) => {
                    let recorded = &models[usize::from(side == Side::Draft)];
                    match of_model(recorded, &artifacts, &member)? {
                        Ok(content) => {
                            without_a_secret(content, &member, manifest.weights.contains(&side))?
                        }
                        Err(finding) => return Ok(Err(finding)),
                    }
                }
            };
            match content {
                Some(content) => members.push((member.entry_name(), content)),
                None => manifest.left_out.extend([member.entry_name()]),
            }
        }
        for (index, named) in record.deployment.named_files.iter().flatten().enumerate() {
            let prefix = Owner::Named(index).prefix();
            if !members.iter().any(|(entry, _)| entry.starts_with(&prefix)) {
                let why = if named.redacted {
                    "holds a secret"
                } else {
                    "cannot be read here as it was recorded"
                };
                let message = format!("{named} {why}, so it is not in the bundle");
                warnings.push(Finding::new(
                    Code::LeftOut,
                    message,
                    "keep it beside the bundle",
                ));
            }
        }

        let manifest_text =
            serde_json::to_string_pretty(&manifest).expect("it has only string keys");
        let documents = [
            (MANIFEST, Some(manifest_text.into())),
            (RECORD, Some(stored.text.clone().into())),
            (PROMPTS, prompts.flatten()),
        ];
        let documents = documents
            .into_iter()
            .filter_map(|(name, bytes)| Some((name.to_owned(), Content::Bytes(bytes?))));
        let entries = documents.chain(members).collect();
        Ok(Ok(Self { entries, warnings }))
    }

    pub fn write(&self, output: impl Write) -> io::Result<()> {
        let mut archive = Builder::new(io::BufWriter::with_capacity(1 << 20, output));
        for (name, content) in &self.entries {
            let (size, reader): (u64, Box<dyn Read>) = match content {
                Content::Bytes(bytes) => (bytes.len() as u64, Box::new(&bytes[..])),
                Content::File { path, size } => (*size, Box::new(File::open(path)?.take(*size))),
            };
            let mut header = Header::new_gnu();
            header.set_size(size);
            header.set_mode(0o644);
            header.set_mtime(0);
            let bar = progress::bytes(&format!("packing {name}"), size);
            archive.append_data(&mut header, name, bar.wrap_read(reader))?;
        }
        archive.into_inner()?.flush()
    }
}

/// `copies = false` keeps a draft out of git, and not out of the bundle that is made to hold it.
fn may_be_passed_on(recorded: &RecordedModel, copies: Option<bool>) -> bool {
    let RecordedModel {
        checkpoints,
        pair_folder,
        side,
        model,
    } = *recorded;
    let opened = || {
        checkpoints.open(
            side,
            &model.origin.reference(pair_folder)?,
            Some(pair_folder),
        )
    };
    match copies {
        Some(true) => true,
        Some(false) if side == Side::Target => false,
        _ => !opened().is_ok_and(|opened| opened.is_restricted()),
    }
}

fn without_weights(recorded: &RecordedModel) -> Finding {
    let name = recorded.model.origin.in_full();
    let (message, help) = match recorded.side {
        Side::Target => (
            format!(
                "the bundle lacks the target's weights, so it starts the pair only where {name} can still be had"
            ),
            "add --with-target for a bundle that needs nothing else",
        ),
        _ => (
            format!("the draft, {name}, is gated or private, so the bundle has none of its files"),
            "if its licence lets you pass it on, set `copies = true` under [draft]",
        ),
    };
    Finding::new(Code::LeftOut, message, help)
}

fn of_model(
    recorded: &RecordedModel,
    artifacts: &Artifacts,
    Member { name, file, .. }: &Member,
) -> Result<std::result::Result<Content, Finding>> {
    if let Some(bytes) = artifacts.read(&file.digest) {
        return Ok(Ok(Content::Bytes(bytes)));
    }
    let place = recorded.place()?;
    let source = recorded.source(&place);
    let is_there = source
        .clone()
        .and_then(|source| source.has(name, file.size, &file.digest));
    if !matches!(is_there, Ok(true))
        && let Some(finding) = recorded.examine(&place)?
    {
        // A bundle holds the very bytes, so even a card's wording counts.
        let code = if finding.code == Code::HarmlessChange {
            Code::FilesDiffer
        } else {
            finding.code
        };
        return Ok(Err(Finding { code, ..finding }));
    }
    Ok(Ok(Content::File {
        path: source?.fetch(name)?,
        size: file.size,
    }))
}

/// A file with a secret is left out, unless the bundle `is_whole` and would be useless without it.
fn without_a_secret(content: Content, member: &Member, is_whole: bool) -> Result<Option<Content>> {
    let has_one = match &content {
        Content::Bytes(bytes) => holds_a_secret(member.name, bytes),
        Content::File { path, .. } => is_a_file_with_a_secret(member.name, path),
    };
    if has_one && is_whole {
        let message = format!(
            "{} holds a key or password, which no bundle may",
            member.entry_name()
        );
        return Err(
            Error::input(message).help("take it out of that file, and `lock` the pair again")
        );
    }
    Ok((!has_one).then_some(content))
}

/// Absent unless this machine has all of that named file as it was recorded, with no secret in it.
fn of_named(
    record: &Record,
    index: usize,
    Member { name, file, .. }: &Member,
    artifacts: &Artifacts,
    today: &[Located],
) -> Option<Content> {
    if let Some(bytes) = artifacts.read(&file.digest).filter(|_| file.saved) {
        return Some(Content::Bytes(bytes));
    }
    let recorded = record.deployment.named_files.as_ref()?;
    let found = recorded[index].among(recorded, today)?;
    let found =
        Some(found).filter(|f| f.entry.has_the_files_of(&recorded[index]) && !f.entry.redacted)?;
    Some(match &found.text {
        Some(text) => Content::Bytes(text.clone().into()),
        None => Content::File {
            path: found.path_of(name)?,
            size: file.size,
        },
    })
}

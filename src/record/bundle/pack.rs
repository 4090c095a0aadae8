//! Writes a bundle. The same record always gives the same bytes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tar::{Builder, Header};

use super::{MANIFEST, Manifest, Member, PROMPTS, RECORD, SCHEMA_VERSION};
use crate::audit::Shelf;
use crate::error::Result;
use crate::finding::{Code, Finding, Side};
use crate::record::artifacts::Artifacts;
use crate::record::holdings::Holding;
use crate::record::{Stored, Tool};
use crate::support::progress;

/// All that goes into a bundle, found and checked before its first byte is written.
pub struct Packing(Vec<(String, Content)>);

enum Content {
    Bytes(Vec<u8>),
    File { path: PathBuf, size: u64 },
}

impl Packing {
    /// The finding names what can no longer be had.
    pub fn gather(
        shelf: &Shelf,
        name: &str,
        pair_folder: &Path,
        stored: &Stored,
        with_target: bool,
    ) -> Result<std::result::Result<Self, Finding>> {
        let (record, artifacts) = (&stored.record, Artifacts { pair_folder });
        let sides = record.deployment.models().map(|(side, _)| side);
        let saved_prompts = record.trial.as_ref().filter(|_| record.prompts_saved);
        let prompts = saved_prompts.map(|trial| artifacts.read(&trial.prompt_set.digest));
        if prompts == Some(None) {
            let message = "the saved copy of the record's prompts is missing or was changed";
            return Ok(Err(Finding::new(
                Code::PromptsDiffer,
                message,
                "restore it from version control",
            )));
        }
        let manifest = Manifest {
            schema_version: SCHEMA_VERSION,
            tool: Tool::this(),
            name: name.to_owned(),
            weights: sides
                .filter(|side| with_target || *side == Side::Draft)
                .collect(),
            prompts: prompts.is_some(),
        };
        let manifest_text =
            serde_json::to_string_pretty(&manifest).expect("it has only string keys");
        let mut entries = vec![
            (MANIFEST.to_owned(), Content::Bytes(manifest_text.into())),
            (
                RECORD.to_owned(),
                Content::Bytes(stored.text.clone().into()),
            ),
        ];
        entries.extend(
            prompts
                .flatten()
                .map(|bytes| (PROMPTS.to_owned(), Content::Bytes(bytes))),
        );
        for member in manifest.members(record) {
            match content(shelf, &artifacts, &member)? {
                Ok(content) => entries.push((member.entry_name(), content)),
                Err(finding) => return Ok(Err(finding)),
            }
        }
        Ok(Ok(Self(entries)))
    }

    pub fn write(&self, output: impl Write) -> io::Result<()> {
        let mut archive = Builder::new(io::BufWriter::with_capacity(1 << 20, output));
        for (name, content) in &self.0 {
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

fn content(
    shelf: &Shelf,
    artifacts: &Artifacts,
    member: &Member,
) -> Result<std::result::Result<Content, Finding>> {
    let Member {
        side,
        model,
        name,
        file,
    } = *member;
    if let Some(bytes) = artifacts.read(&file.digest) {
        return Ok(Ok(Content::Bytes(bytes)));
    }
    let holding = Holding {
        shelf,
        pair_folder: artifacts.pair_folder,
        side,
        model,
    };
    let source = shelf.source(&holding.place()?, None);
    let is_there = (source.clone()).and_then(|source| source.has(name, file.size, &file.digest));
    if !matches!(is_there, Ok(true))
        && let Some(finding) = holding.fault()?
    {
        return Ok(Err(finding));
    }
    Ok(Ok(Content::File {
        path: source?.fetch(name)?,
        size: file.size,
    }))
}

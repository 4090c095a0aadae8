//! The pair file that brings a record back.

use std::path::Path;

use crate::error::{Error, Result};
use crate::finding::{Code, Finding};
use crate::pair::{ModelTable, PairFile};
use crate::record::artifacts::Artifacts;
use crate::record::{Record, settings};
use crate::source::{Origin, is_inside};
use crate::support::atomic;
use crate::trial::PromptSet;

pub fn settings_for(
    present: Option<PairFile>,
    record: &Record,
    artifacts: &Artifacts,
    findings: &mut Vec<Finding>,
) -> Result<PairFile> {
    let mut wanted = record.pair_file.clone();
    if let Some(present) = present {
        wanted = settings::with_local_values(&wanted, &present);
        // What production asks of a record is not rolled back.
        let is_of_the_gate = |code: &str| Code::parse(code).is_some_and(Code::needs_record);
        wanted.allow.retain(|allow| !is_of_the_gate(&allow.code));
        wanted.allow.extend(
            present
                .allow
                .into_iter()
                .filter(|allow| is_of_the_gate(&allow.code)),
        );
        wanted.mode = present.mode;
    }
    pin(&mut wanted.target, &record.deployment.target.origin);
    if let Some((table, draft)) = wanted.draft.as_mut().zip(record.deployment.draft.as_ref()) {
        pin(table, &draft.origin);
    }
    if let Some(path) = &mut wanted.test.prompts {
        put_back_prompts(path, record, artifacts)?;
    }
    findings
        .extend((wanted.engine.as_ref()).and_then(|e| settings::left_out_of(e, "the pair file")));
    Ok(wanted)
}

fn pin(table: &mut ModelTable, origin: &Origin) {
    let pinned = match origin.clone() {
        Origin::Hub { repo, commit } => ModelTable::hub(repo, Some(commit)),
        Origin::Folder { path } => ModelTable::folder(path),
    };
    *table = ModelTable {
        copies: table.copies,
        ..pinned
    };
}

/// Where the file at `path` has changed since, the recorded prompts get a file of their own.
fn put_back_prompts(path: &mut String, record: &Record, artifacts: &Artifacts) -> Result<()> {
    let Some(recorded) = artifacts.prompts(record) else {
        return Ok(());
    };
    let (folder, digest) = (artifacts.pair_folder, recorded.digest());
    if !PromptSet::read(&folder.join(&*path)).is_ok_and(|present| present.digest() == digest) {
        let name = Path::new(&recorded.name)
            .file_name()
            .and_then(|name| name.to_str());
        let name = name.filter(|name| is_inside(name)).unwrap_or("prompts");
        *path = format!("prompts-{:.12}/{name}", digest.hex());
        let file = folder.join(&*path);
        atomic::replace(&file, recorded.text.as_bytes())
            .map_err(|cause| Error::disk("write", &file, cause))?;
    }
    Ok(())
}

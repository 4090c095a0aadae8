//! The pair file that brings a record back.

use std::path::Path;

use crate::error::{Error, Result};
use crate::finding::{Code, Finding};
use crate::pair::{Allow, ModelTable, PairFile};
use crate::record::artifacts::Artifacts;
use crate::record::{Record, settings};
use crate::source::{Origin, is_inside};
use crate::support::atomic;
use crate::trial::{PromptSet, PromptSummary};

pub fn settings_for(
    present: Option<PairFile>,
    record: &Record,
    keeps_the_weights: bool,
    artifacts: &Artifacts,
    findings: &mut Vec<Finding>,
) -> Result<PairFile> {
    let today = present.clone().unwrap_or_default();
    let mut wanted = record.pair_file.clone().deployed_as(today);
    if let Some(present) = present {
        wanted = settings::with_local_values(&wanted, &present);
        // What production asks of a record is not rolled back, but a waiver stays with its weights.
        if keeps_the_weights {
            let is_of_the_gate =
                |allow: &Allow| Code::parse(&allow.code).is_some_and(Code::needs_record);
            wanted.allow.retain(|allow| !is_of_the_gate(allow));
            wanted
                .allow
                .extend(present.allow.into_iter().filter(is_of_the_gate));
        }
        wanted.mode = present.mode;
    }
    pin(&mut wanted.target, &record.deployment.target.origin);
    if let Some((table, draft)) = wanted.draft.as_mut().zip(record.deployment.draft.as_ref()) {
        pin(table, &draft.origin);
    }
    if let Some(path) = &mut wanted.test.prompts
        && !put_back_prompts(path, record, artifacts)?
    {
        let message = format!(
            "{path} does not hold the recorded prompts and no copy was kept, so the pair file no longer names it"
        );
        let help = "give the recorded prompts with --prompts when the pair is next measured";
        findings.push(Finding::new(Code::LeftOut, message, help));
        wanted.test.prompts = None;
    }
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

/// Where the file at `path` has changed since, the recorded prompts get a file of their own. False
/// if they cannot be had.
fn put_back_prompts(path: &mut String, record: &Record, artifacts: &Artifacts) -> Result<bool> {
    let folder = artifacts.pair_folder;
    let is_there = |set: &PromptSummary| {
        PromptSet::read(&folder.join(&*path)).is_ok_and(|own| own.digest() == set.digest)
    };
    if record.trial.iter().all(|trial| is_there(&trial.prompt_set)) {
        return Ok(true);
    }
    let Some(recorded) = artifacts.prompts(record) else {
        return Ok(false);
    };
    let name = Path::new(&recorded.name)
        .file_name()
        .and_then(|name| name.to_str());
    let name = name.filter(|name| is_inside(name)).unwrap_or("prompts");
    *path = format!("prompts-{:.12}/{name}", recorded.digest().hex());
    let file = folder.join(&*path);
    atomic::replace(&file, recorded.text.as_bytes())
        .map_err(|cause| Error::disk("write", &file, cause))?;
    Ok(true)
}

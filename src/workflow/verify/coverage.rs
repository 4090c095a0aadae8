//! What the engine will read beyond the pair file, and how much of it the record covers.

use std::path::Path;

use crate::audit::{CheckpointCache, NamedFile, named_files, served_names};
use crate::finding::{Code, Finding};
use crate::pair::{Pair, Reference};
use crate::record::availability::RecordedModel;
use crate::record::{Record, Stored, settings};
use crate::source::Origin;
use crate::support::text::{join, some_of};

/// The files that the engine's settings name, against the recorded ones.
pub fn of_named_files(folder: &Path, pair: &Pair, record: &Record) -> Vec<Finding> {
    let Some(recorded) = &record.deployment.named_files else {
        return Vec::new();
    };
    let today = named_files(pair.intent.engine.as_ref(), Some(folder));
    let number = record.number;
    let no_digest = format!("has no digest in record {number}");
    let differs = |named: &NamedFile, how: &str| {
        let help = format!(
            "if the change is meant, `upgrade` tests and records it; if not, undo it, or run `restore --to {number}`"
        );
        Finding::new(
            Code::FilesDiffer,
            format!("{named} {how} since record {number}"),
            help,
        )
    };
    let mut findings = Vec::new();
    for named in recorded {
        let found = named.among(recorded, &today);
        // A server's own folders are not on a CI runner, and that is no change.
        let is_elsewhere = found.is_some_and(|found| {
            let path = Path::new(&found.value);
            found.path.is_some() || (path.is_absolute() && !path.parent().is_some_and(Path::exists))
        });
        findings.extend(
            match found
                .map(|found| &found.entry)
                .filter(|e| !e.files.is_empty())
            {
                _ if named.files.is_empty() => {
                    // A record has only the last name of a path.
                    let name = found.map_or(&named.name, |found| &found.value).clone();
                    Some(
                        NamedFile {
                            name,
                            ..named.clone()
                        }
                        .not_covered(&no_digest),
                    )
                }
                Some(entry) if entry.has_the_files_of(named) => None,
                Some(_) => Some(differs(named, "has changed")),
                None if is_elsewhere => Some(named.not_covered("cannot be read on this machine")),
                None => Some(differs(named, "has gone")),
            },
        );
    }
    let is_new = |entry: &&NamedFile| {
        !(recorded.iter()).any(|old| (&old.setting, &old.name) == (&entry.setting, &entry.name))
    };
    let unrecorded = today.iter().map(|found| &found.entry).filter(is_new);
    findings.extend(unrecorded.map(|entry| entry.not_covered(&no_digest)));
    let label = pair.label(&["engine"], "named here");
    findings
        .into_iter()
        .map(|finding| finding.at(label.clone()))
        .collect()
}

/// Says what a record of format 1 leaves out.
pub fn of_an_older_format(
    checkpoints: &CheckpointCache,
    folder: &Path,
    pair: &Pair,
    record: &Record,
) -> Option<Finding> {
    if !record.is_of_format_1() {
        return None;
    }
    let mut unlisted = Vec::new();
    for (side, model) in record.deployment.models() {
        let reference = model.origin.reference(folder);
        let names =
            reference.and_then(|model| served_names(&*checkpoints.source(&model, Some(folder))?));
        let names = names.unwrap_or_default().into_iter();
        let names = names.filter(|name| !model.files.contains_key(name));
        unlisted.extend(names.map(|name| format!("the {side}'s {name}")));
    }
    let named = named_files(pair.intent.engine.as_ref(), Some(folder));
    unlisted.extend(
        named
            .iter()
            .map(|n| format!("{} of {}", n.entry.name, n.entry.setting)),
    );

    let mut message = format!(
        "record {} has format 1, which does not cover a model's extra files or a file that a flag names",
        record.number
    );
    if !unlisted.is_empty() {
        message += &format!(": here {}", some_of(&unlisted));
    }
    let engines = record
        .pair_file
        .engine
        .as_ref()
        .zip(pair.intent.engine.as_ref());
    let hidden = engines.map(|(recorded, own)| settings::recorded_as_placeholders(recorded, own));
    if let Some(names) = hidden.filter(|names| !names.is_empty()) {
        message += &format!(
            "; it has only a placeholder for a setting in {}, and cannot show a change to that",
            join(names)
        );
    }
    if let Some(trial) = record.trial.as_ref().filter(|trial| !trial.is_live()) {
        message += "; its trial did not examine every weight";
        if trial.diagnosis.is_none() {
            message += ", or search for a better way to read the draft";
        }
    }
    if let Some(trial) = record.trial.as_ref().filter(|_| record.prompts_saved) {
        message += &format!(
            "; and its prompts were copied to artifacts/{}",
            trial.prompt_set.digest.hex()
        );
    }
    let help =
        "`draftlock lock` writes a record that covers them, and that needs no copy of the prompts";
    Some(Finding::new(Code::OlderFormat, message, help))
}

/// The record as it would be at the commits that the pair file now pins, where those have the
/// recorded files but for the wording of a card.
pub fn at_the_pinned_commits(
    checkpoints: &CheckpointCache,
    pair_folder: &Path,
    pair: &Pair,
    stored: &Stored,
    findings: &mut Vec<Finding>,
) -> Stored {
    let mut moved = stored.clone();
    let pinned = [Some(&pair.target), pair.draft.as_ref()];
    for ((side, model), reference) in stored.record.deployment.models().zip(pinned) {
        let (
            Some(
                place @ Reference::Hub {
                    repo,
                    revision: Some(new),
                },
            ),
            Origin::Hub { repo: old, commit },
        ) = (reference, &model.origin)
        else {
            continue;
        };
        let is_a_move = model.all_files
            && repo.to_string() == *old
            && new != commit
            && !place.follows_a_branch();
        let recorded = RecordedModel {
            checkpoints,
            pair_folder,
            side,
            model,
        };
        let is_harmless =
            |found: Option<Finding>| found.is_none_or(|f| f.code == Code::HarmlessChange);
        if is_a_move && recorded.examine(place).is_ok_and(is_harmless) {
            let message = format!(
                "the {side} has moved from {commit:.7} to {new:.7}, which changes nothing that is served"
            );
            findings.push(Finding::new(
                Code::HarmlessChange,
                message,
                "`draftlock lock` records the new commit",
            ));
            moved.record.repin(&model.origin, new);
        }
    }
    moved
}

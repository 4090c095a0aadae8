//! Each way in which a pair can have drifted from its record.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use crate::audit::{CheckpointCache, ResolvedPair};
use crate::error::Result;
use crate::finding::{Code, Document, Finding, Label, Side};
use crate::pair::{Pair, Reference};
use crate::record::artifacts::Artifacts;
use crate::record::availability::RecordedModel;
use crate::record::{self, Record, Stored, settings};
use crate::source::Origin;
use crate::support::difference;
use crate::support::text::some_of;
use crate::trial::PromptSet;

const FROM_VERSION_CONTROL: &str = "restore it from version control";

pub fn unpinned(pair: &Pair) -> Vec<Finding> {
    let sides = [
        ("target", Some(&pair.target)),
        ("draft", pair.draft.as_ref()),
    ];
    let floating = sides
        .into_iter()
        .filter(|(_, model)| model.is_some_and(Reference::follows_a_branch));
    let finding = |(side, _)| {
        let label = |key| pair.label(&[side, key], "not a whole commit");
        Finding::new(
            Code::NotPinned,
            format!("the {side} is not pinned to a commit, so what is deployed may not be what was recorded"),
            "set `revision` to all 40 digits of the commit, which `draftlock show` gives, and run `lock`",
        )
        .at(label("revision").or_else(|| label("repo")))
    };
    floating.map(finding).collect()
}

pub fn broken_chain(folder: &Path, path: &Path, cause: &str) -> Finding {
    let file = path
        .strip_prefix(folder)
        .unwrap_or(path)
        .display()
        .to_string();
    let help = format!("records are never edited or removed; {FROM_VERSION_CONTROL}");
    let finding = Finding::new(
        Code::BrokenChain,
        format!("the history is broken at {file}: {cause}"),
        help,
    );
    let document = Document {
        side: Side::Pair,
        title: path.display().to_string(),
        file,
        text: "{".to_owned(),
        verbatim: true,
        line_ends: Default::default(),
    };
    finding.at(path
        .exists()
        .then(|| Label::new(&Arc::new(document), 0..1, "this record")))
}

pub fn of_pair_file(file: &Path, pair: &Pair, stored: &Stored) -> Option<Finding> {
    let Record {
        number,
        action,
        pair_file,
        ..
    } = &stored.record;
    if record::is_unfinished(file, stored) {
        let message =
            format!("the `{action}` that wrote record {number} has not yet changed the pair file");
        let help = "it is still running, or was cut short; run it again, or `draftlock lock`, to finish it";
        return Some(Finding::new(Code::Unfinished, message, help));
    }
    let differences =
        settings::disagreements(pair_file, &pair.intent, &crate::pair::folder_of(file));
    let key: Vec<&str> = differences.first()?.key.split('.').collect();
    let message = format!(
        "since record {number}, the pair file has changed {}",
        some_of(&differences)
    );
    let help =
        format!("`upgrade` tests and records the change, and `restore --to {number}` undoes it");
    let label = (1..=key.len())
        .rev()
        .find_map(|parts| pair.label(&key[..parts], "not as recorded"));
    Some(Finding::new(Code::PairFileDiffers, message, help).at(label))
}

/// A restore leaves these where neither the record nor the pair file had the value.
pub fn placeholders(pair: &Pair) -> Option<Finding> {
    let finding = settings::left_out_of(pair.intent.engine.as_ref()?, "the pair file")?;
    Some(finding.at(pair.label(&["engine"], "here")))
}

pub fn of_saved_files(
    checkpoints: &CheckpointCache,
    folder: &Path,
    pair: &Pair,
    record: &Record,
) -> Vec<Finding> {
    let artifacts = Artifacts {
        pair_folder: folder,
    };
    let mut findings = Vec::new();
    let state = |digest| {
        if artifacts.path(digest).exists() {
            "was changed"
        } else {
            "is missing"
        }
    };
    let models = record
        .deployment
        .models()
        .map(|(side, model)| (format!("the {side}'s "), &model.files));
    let named = record.deployment.named_files.iter().flatten();
    for (owner, files) in models.chain(named.map(|named| (String::new(), &named.files))) {
        let saved = files.iter().filter(|(_, file)| file.saved);
        let is_sound = |digest| {
            fs::read(artifacts.path(digest)).is_ok_and(|copy| checkpoints.has_digest(&copy, digest))
                || artifacts.read(digest).is_some()
        };
        let lost = saved.filter(|&(_, file)| !is_sound(&file.digest));
        findings.extend(lost.map(|(name, file)| {
            let hex = file.digest.hex();
            let state = state(&file.digest);
            let message = format!("the saved copy of {owner}{name}, artifacts/{hex}, {state}");
            let help = format!(
                "{FROM_VERSION_CONTROL}, or run `draftlock lock` again, which puts it back"
            );
            Finding::new(Code::ArtifactDiffers, message, help)
        }));
    }
    let Some(set) = record.trial.as_ref().map(|trial| &trial.prompt_set) else {
        return findings;
    };
    if record.prompts_saved && artifacts.read(&set.digest).is_none() {
        let hex = set.digest.hex();
        let state = state(&set.digest);
        let message = format!(
            "the saved copy of the prompts {}, artifacts/{hex}, {state}",
            set.name
        );
        let help = format!("{FROM_VERSION_CONTROL}, or run `draftlock lock` with those prompts");
        findings.push(Finding::new(Code::PromptsDiffer, message, help));
    }
    if let Some(name) = &pair.intent.test.prompts {
        let fault = match PromptSet::read(&folder.join(name)) {
            Ok(prompts) if prompts.digest() == set.digest => return findings,
            Ok(_) => "holds other prompts than those",
            Err(_) => "cannot be read, and so is not the set",
        };
        let message = format!(
            "{name} {fault} on which record {} was measured",
            record.number
        );
        let label = pair.label(&["test", "prompts"], "named here");
        let help = format!("{FROM_VERSION_CONTROL}, or `lock` the pair on the new prompts");
        findings.push(Finding::new(Code::PromptsDiffer, message, help).at(label));
    }
    findings
}

/// Whether the record measured what production needs.
pub fn of_evidence(pair: &Pair, record: &Record, accepts_static: bool) -> Vec<Finding> {
    let number = record.number;
    let mut findings = Vec::new();
    if record.deployment.draft.is_none() {
        return findings;
    }
    if record.trial.is_none() && !accepts_static {
        let message = format!("record {number} is static: the pair was audited, and never run");
        let help = "`draftlock upgrade` measures it; `verify --static` accepts the audit alone";
        findings.push(Finding::new(Code::StaticRecord, message, help));
    }
    findings.extend(super::modes::not_recorded(pair, record));
    findings.extend(record.warnings());
    findings
}

pub fn of_models(
    checkpoints: &CheckpointCache,
    pair_folder: &Path,
    pair: &Pair,
    record: &Record,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let mut unasked = Vec::new();
    let mut answered = Ok(());
    for (side, model) in record.deployment.models() {
        let recorded = RecordedModel {
            checkpoints,
            pair_folder,
            side,
            model,
        };
        let label = |text| pair.label(&[&side.to_string()], text);
        let place = recorded.place()?;
        match recorded.examine(&place) {
            Err(error) => {
                answered = Err(error);
                continue;
            }
            Ok(Some(fault)) if fault.code != Code::HarmlessChange => {
                findings.push(fault.at(label("this model")));
                continue;
            }
            Ok(note) => findings.extend(note),
        }
        match (&model.origin, place) {
            (Origin::Folder { .. }, _) => {}
            (_, Reference::Folder { .. }) => match on_the_hub(&recorded) {
                Some(found) => findings.extend(found.map(|fault| fault.at(label("this model")))),
                None => unasked.push(format!("the {side} is the copy that a bundle restored")),
            },
            _ if checkpoints.hub.is_offline() => {
                unasked.push(format!("the {side} was compared with the cache"))
            }
            (Origin::Hub { commit, .. }, Reference::Hub { repo, .. }) => {
                if let Some(tip) = checkpoints.tip(&repo).filter(|tip| tip != commit) {
                    let message = format!(
                        "the {side} is pinned to {commit:.7}, and `main` of {repo} is at {tip:.7}"
                    );
                    let help = format!(
                        "`draftlock upgrade --dry-run --{side} {repo}` says what that would change"
                    );
                    findings.push(Finding::new(Code::MovedOn, message, help));
                }
            }
        }
    }
    if !unasked.is_empty() {
        let message = format!(
            "the hub was not asked what it still has: {}",
            unasked.join(", and ")
        );
        let help = "nothing to do if the server reads the same files";
        findings.push(Finding::new(Code::FromTheCache, message, help));
    }
    answered
}

/// What the hub says of a repository whose copy a bundle restored. Absent if it cannot be asked, which
/// is what a bundle is for.
fn on_the_hub(recorded: &RecordedModel) -> Option<Option<Finding>> {
    let reference = recorded.model.origin.reference(recorded.pair_folder).ok();
    let found = recorded
        .examine(&reference.filter(|_| !recorded.checkpoints.hub.is_offline())?)
        .ok()?;
    Some(found.map(|fault| match fault.code {
        Code::Gone => {
            let message = format!("{}; only the copy that a bundle restored is left", fault.message);
            let help = "start the server from that copy, with the line that `export` gives; git does not carry it";
            Finding::new(Code::NotConfirmed, message, help)
        }
        _ => fault,
    }))
}

/// The same files and flags may mean something else to a later draftlock, or to the newest engine.
pub fn of_effective_settings(today: &ResolvedPair, stored: &Stored) -> Option<Finding> {
    let settings = |d: &ResolvedPair| serde_json::json!({"method": d.method, "taps": d.taps, "tree": d.tree, "effective": d.effective});
    let differences = difference::between(&settings(&stored.record.deployment), &settings(today));
    // A setting that only one of the two releases knows has not moved.
    let moved: Vec<_> = differences
        .iter()
        .filter(|d| d.from.is_some() && d.to.is_some())
        // A newer release that does the same is no change, and the pair file has the revisions.
        .filter(|d| d.key != "effective.release" && !d.key.starts_with("effective.revision"))
        .collect();
    (!moved.is_empty()).then(|| {
        let message = format!(
            "since record {}, today's rules have changed {}",
            stored.record.number,
            some_of(&moved)
        );
        let help =
            "state the engine's `version` if the pair file has none, and run `draftlock upgrade`";
        Finding::new(Code::SettingsDiffer, message, help)
    })
}

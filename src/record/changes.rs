//! What differs between two records: files by what they are for, and settings by name.

mod change;
mod files;

use std::collections::BTreeSet;

use serde_json::Value;

pub use change::{Change, Contents, Part};

use self::files::{of_model, of_named_files};
use super::Record;
use crate::checkpoint::Role;
use crate::engine::Release;
use crate::pair::{ModelTable, PairFile, TreeTable};
use crate::support::difference::{self, Difference};

const SPECULATION: &str = "speculation";

pub fn between(old: &Record, new: &Record, contents: Contents) -> Vec<Change> {
    let was = &old.deployment;
    let is = &new.deployment;
    let mut changes = of_model(Part::Target, &was.target, &is.target, contents);
    let mut keyed = vec![
        (
            Part::Pair,
            difference::between(&other_settings(old), &other_settings(new)),
        ),
        (Part::Engine, difference::between(&was.engine, &is.engine)),
    ];
    // When speculation is turned off or on, that is the change, and not each setting that goes with it.
    if let (Some(old_draft), Some(new_draft)) = (&was.draft, &is.draft) {
        changes.extend(of_model(Part::Draft, old_draft, new_draft, contents));
        let mut moved = difference::between(&effective(old), &effective(new));
        // Those that follow a model's source say nothing new.
        moved.retain(|found| changes.is_empty() || !found.key.starts_with("revision"));
        keyed.insert(
            0,
            (
                Part::Pair,
                difference::between(&pairing(old), &pairing(new)),
            ),
        );
        keyed.extend([
            (Part::Effective, moved),
            (Part::Finding, of_findings(old, new)),
        ]);
    }
    if was.draft.is_none() && is.draft.is_none() {
        let idle = |record: &Record| {
            let PairFile {
                method,
                draft,
                tree,
                ..
            } = &record.pair_file;
            serde_json::json!({"method": method, "draft": draft, "tree": tree})
        };
        keyed.push((Part::Pair, difference::between(&idle(old), &idle(new))));
    }
    changes.extend(of_speculation(old, new));
    changes.extend(of_named_files(old, new));
    for (part, found) in keyed {
        changes.extend(found.into_iter().map(|found| Change::of(part, found)));
    }
    changes
}

pub fn of_speculation(old: &Record, new: &Record) -> Option<Change> {
    let [from, to] = [old, new].map(|record| match &record.pair_file.disabled {
        Some(off) => Some(format!("off ({})", off.reason)),
        None => Some("on".to_owned()),
    });
    let key = SPECULATION.to_owned();
    (from != to).then(|| Change::of(Part::Pair, Difference { key, from, to }))
}

/// A few words for all of `changes`, such as `target card only` or `draft weights, tree`.
pub fn in_short(changes: &[Change]) -> Vec<String> {
    let mut words = Vec::new();
    for part in [Part::Target, Part::Draft] {
        let own = || changes.iter().filter(|change| change.part == part);
        let roles: BTreeSet<Role> = own().filter_map(|change| change.role).collect();
        match Vec::from_iter(roles)[..] {
            [] => words.extend(own().next().map(|_| format!("{part} source only"))),
            [Role::Card] => words.push(format!("{part} card only")),
            ref roles => words.extend(roles.iter().map(|role| format!("{part} {role}"))),
        }
    }
    for change in changes {
        let word = match (change.part, change.key.as_deref().unwrap_or_default()) {
            (Part::Pair, SPECULATION) if change.to.as_deref() == Some("on") => {
                Some("speculation on")
            }
            (Part::Pair, SPECULATION) => Some("speculation off"),
            (Part::Pair, key) => key.split('.').next(),
            (Part::Engine, _) | (Part::Effective, "release") => Some("engine"),
            _ => None,
        };
        words.extend(word.map(str::to_owned).filter(|word| !words.contains(word)));
    }
    words
}

fn pairing(record: &Record) -> Value {
    let deployment = &record.deployment;
    serde_json::json!({
        "method": deployment.method,
        "taps": deployment.taps,
        "tree": deployment.tree.map(|tree| tree.effective.to_string()),
        "provenance": deployment.provenance,
    })
}

fn other_settings(record: &Record) -> PairFile {
    PairFile {
        schema_version: None,
        method: None,
        target: ModelTable::default(),
        draft: None,
        engine: None,
        disabled: None,
        tree: TreeTable::default(),
        ..record.pair_file.clone()
    }
}

fn effective(record: &Record) -> Value {
    let deployment = &record.deployment;
    let mut settings = serde_json::to_value(&deployment.effective).unwrap_or_default();
    if let Some(Ok(release)) = deployment.engine.as_ref().map(Release::of)
        && let Some(settings) = settings.as_object_mut()
    {
        settings.insert("workers".to_owned(), release.workers().into());
    }
    settings
}

fn of_findings(old: &Record, new: &Record) -> Vec<Difference> {
    let messages = |record: &Record| {
        let findings = record.findings.iter();
        let of_the_audit = findings.filter(|f| record.audit_codes().any(|code| code == f.code));
        Value::from_iter(of_the_audit.map(|f| (f.code.clone(), f.message.clone())))
    };
    let found = difference::between(&messages(old), &messages(new)).into_iter();
    found
        .filter(|d| d.from.is_none() || d.to.is_none())
        .collect()
}

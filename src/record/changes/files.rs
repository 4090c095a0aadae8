//! What differs between the files of two records.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Change, Contents, Part};
use crate::audit::{FileEntry, ModelEntry, NamedFile, TEMPLATE_KEY};
use crate::checkpoint::{Role, json_object};
use crate::record::Record;
use crate::support::difference::{self, Difference};
use crate::support::digest::Digest;
use crate::support::secrets;

const MOST_VALUE_CHARACTERS: usize = 120;

pub fn of_model(part: Part, old: &ModelEntry, new: &ModelEntry, contents: Contents) -> Vec<Change> {
    let named = |model: &ModelEntry| serde_json::json!({"source": model.origin.in_full(), "license": model.license});
    let sources = difference::between(&named(old), &named(new)).into_iter();
    let mut changes: Vec<Change> = sources.map(|found| Change::of(part, found)).collect();
    let listed = [old.files_beside(new), new.files_beside(old)];
    let names: BTreeSet<&str> = listed
        .iter()
        .flat_map(|files| files.keys().copied())
        .collect();
    for name in names {
        let [was, is] = listed.each_ref().map(|files| files.get(name).copied());
        if was.zip(is).is_some_and(|(was, is)| was.is(is)) {
            continue;
        }
        let role = Role::of(name);
        let both = || contents(old, name).zip(contents(new, name));
        if was
            .zip(is)
            .is_some_and(|(was, is)| may_be_the_same(was, is))
            && role != Role::Weights
            && both().is_some_and(|(a, b)| a == b)
        {
            continue;
        }
        let has_keys =
            role != Role::Weights && name.ends_with(".json") && !Role::is_vocabulary(name);
        let objects = has_keys
            .then(both)
            .flatten()
            .and_then(|(a, b)| json_object(&a).zip(json_object(&b)));
        let keys = objects.map_or_else(Vec::new, |(a, b)| difference::between(&a, &b));
        let whole = Change {
            part,
            role: Some(role),
            file: Some(name.to_owned()),
            key: None,
            from: was.map(|file| file.digest.to_string()),
            to: is.map(|file| file.digest.to_string()),
        };
        if keys.is_empty() {
            changes.extend(by_halves(whole, was, is));
        } else {
            changes.extend(keys.into_iter().map(|found| of_key(&whole, found)));
        }
    }
    changes.sort_by_key(|change| change.role);
    changes
}

/// With no copy to read, a record still tells a tokenizer config's template from its other keys.
fn by_halves(whole: Change, was: Option<&FileEntry>, is: Option<&FileEntry>) -> Vec<Change> {
    let halves = [was, is].map(|file| file?.template_and_rest.as_ref());
    match halves {
        [Some([old, old_rest]), Some([new, new_rest])] if old != new => {
            let template = Change {
                role: Some(Role::ChatTemplate),
                key: Some(TEMPLATE_KEY.to_owned()),
                from: Some(old.to_string()),
                to: Some(new.to_string()),
                ..whole.clone()
            };
            [template]
                .into_iter()
                .chain(Some(whole).filter(|_| old_rest != new_rest))
                .collect()
        }
        _ => vec![whole],
    }
}

/// A record of format 1 lists none, which is no change.
pub fn of_named_files(old: &Record, new: &Record) -> Vec<Change> {
    let digests = |record: &Record| {
        let of_one = |NamedFile { setting, files, .. }: &NamedFile| {
            let entry = |(name, file): (&String, &FileEntry)| {
                (format!("{name} of {setting}"), file.digest.to_string())
            };
            files.iter().map(entry).collect::<Vec<_>>()
        };
        let named = record.deployment.named_files.as_ref();
        named.map(|named| Value::from_iter(named.iter().flat_map(of_one)))
    };
    let found = digests(old)
        .zip(digests(new))
        .map(|(old, new)| difference::between(&old, &new));
    found
        .into_iter()
        .flatten()
        .map(|found| Change::of(Part::Engine, found))
        .collect()
}

/// The hub and a folder know the same small file by different kinds of digest.
fn may_be_the_same(old: &FileEntry, new: &FileEntry) -> bool {
    old.size == new.size && old.digest.hex().len() != new.digest.hex().len()
}

fn of_key(file: &Change, Difference { key, from, to }: Difference) -> Change {
    let is_template = key.starts_with(TEMPLATE_KEY);
    let shown = |value: String| {
        if is_template || value.chars().count() > MOST_VALUE_CHARACTERS {
            Digest::sha256(value.as_bytes()).to_string()
        } else {
            secrets::redact_value(&key, &value)
        }
    };
    Change {
        role: if is_template {
            Some(Role::ChatTemplate)
        } else {
            file.role
        },
        from: from.map(shown),
        to: to.map(shown),
        key: Some(key.clone()),
        ..file.clone()
    }
}

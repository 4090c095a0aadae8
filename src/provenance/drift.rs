//! What has changed in a repository between two commits.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use crate::checkpoint::{Checkpoint, TOKENIZER};
use crate::error::{ErrorKind, Result};
use crate::finding::Side;
use crate::source::{Hub, Source};

const BOOKKEEPING_KEYS: [&str; 2] = ["_name_or_path", "transformers_version"];

/// A side that follows a branch, and is no longer what was recorded.
#[derive(Clone, Debug)]
pub struct Drift {
    pub side: Side,
    pub from: String,
    pub to: String,
    pub changes: Vec<String>,
}

pub struct Change {
    pub key: String,
    pub was: Option<Value>,
    pub is: Option<Value>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [was, is] =
            [&self.was, &self.is].map(|v| v.as_ref().map_or("nothing".into(), Value::to_string));
        write!(f, "`{}` from {was:.40} to {is:.40}", self.key)
    }
}

pub fn changed_keys(old: &Checkpoint, new: &Checkpoint) -> Vec<Change> {
    let configs = [old, new].map(|side| {
        side.model
            .as_ref()
            .map(|m| &m.sizes)
            .or(side.config.as_ref())
    });
    let keys: BTreeSet<&str> = configs.iter().flatten().flat_map(|c| c.keys()).collect();
    let change = |key: &str| {
        let [was, is] = configs.map(|config| config?.get(key).cloned());
        let [a, b] = [&was, &is].map(|value| value.as_ref().and_then(Value::as_f64));
        let is_same = was == is || (a.is_some() && a == b);
        (!is_same).then(|| Change {
            key: key.to_owned(),
            was,
            is,
        })
    };
    keys.into_iter()
        .filter(|key| !BOOKKEEPING_KEYS.contains(key))
        .filter_map(change)
        .collect()
}

/// Nothing if the commit is the recorded one, or differs only in its card.
pub fn since(
    hub: &Hub,
    source: &Source,
    now: &Checkpoint,
    recorded: &str,
) -> Result<Option<Drift>> {
    let Some((repo, commit)) = now
        .identity
        .as_ref()
        .filter(|(_, commit)| commit != recorded)
    else {
        return Ok(None);
    };
    let compare = |old_source: Source| {
        let old = Checkpoint::read(now.side, &old_source)?;
        let mut changes: Vec<String> = changed_keys(&old, now)
            .iter()
            .map(Change::to_string)
            .collect();
        let weights: Vec<String> = now.tensors.iter().flat_map(|t| t.files()).collect();
        let templates = [&old, now].map(|side| side.chat.template.as_ref().map(|t| &t.source));
        let others = [
            ("the weights", !source.has_same(&weights, &old_source)?),
            (
                "the tokenizer",
                old.files.get(TOKENIZER) != now.files.get(TOKENIZER),
            ),
            ("the chat template", templates[0] != templates[1]),
        ];
        changes.extend(
            others
                .iter()
                .filter(|(_, differs)| *differs)
                .map(|(what, _)| (*what).to_owned()),
        );
        Ok(changes)
    };
    let changes = match hub.open_repo(repo, Some(recorded)).and_then(compare) {
        Err(error) if error.kind == ErrorKind::Unavailable => {
            vec!["what cannot be told, since that commit cannot be read".to_owned()]
        }
        changes => changes?,
    };
    Ok((!changes.is_empty()).then(|| Drift {
        side: now.side,
        from: recorded.to_owned(),
        to: commit.clone(),
        changes,
    }))
}

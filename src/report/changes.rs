//! What differs between two records, in words.

use super::style::titled;
use super::summary::Summary;
use crate::checkpoint::Role;
use crate::record::changes::{self, Change, Part};
use crate::support::digest::{Digest, is_hex};
use crate::support::text::{count, join};

/// With more weight files than this, they are counted and not listed.
const MOST_WEIGHT_ROWS: usize = 4;

pub fn changes_since(baseline: usize, changes: &[Change]) -> String {
    let words = match changes::in_short(changes) {
        words if words.is_empty() && changes.is_empty() => "nothing".to_owned(),
        words if words.is_empty() => "findings only".to_owned(),
        words => join(words),
    };
    let mut summary = Summary::default();
    for (name, text) in change_rows(changes) {
        summary.row(&name, text);
    }
    titled(
        &format!("changes since record {baseline}: {words}"),
        &summary.text(),
    )
}

/// Each change as the part that it belongs to, and a phrase.
pub fn change_rows(changes: &[Change]) -> Vec<(String, String)> {
    let is_weights = |change: &Change| change.role == Some(Role::Weights);
    let groups = changes.chunk_by(|a, b| a.part == b.part && is_weights(a) && is_weights(b));
    let rows = groups.flat_map(|group| {
        if group.len() > MOST_WEIGHT_ROWS {
            vec![(
                group[0].part,
                format!("weights: {} differ by digest", count(group.len(), "file")),
            )]
        } else {
            group
                .iter()
                .map(|change| (change.part, phrase(change)))
                .collect()
        }
    });
    rows.map(|(part, text)| (part.to_string(), text)).collect()
}

fn phrase(change: &Change) -> String {
    let what = match (change.role, &change.file, &change.key) {
        (Some(role), Some(file), Some(key)) => format!("{role}: {key} in {file}"),
        (Some(role), Some(file), None) => format!("{role}: {file}"),
        (_, _, key) => key.clone().unwrap_or_default(),
    };
    match (
        change.from.as_deref().map(shortened),
        change.to.as_deref().map(shortened),
    ) {
        (_, Some(message)) if change.part == Part::Finding => format!("{what} is new: {message}"),
        (Some(_), None) if change.part == Part::Finding => format!("{what} no longer applies"),
        (Some(from), Some(to)) => format!("{what}: {from} -> {to}"),
        (None, Some(to)) => format!("{what}: added, {to}"),
        (from, None) => format!("{what}: removed, was {}", from.unwrap_or_default()),
    }
}

/// Digests and commits are cut to the length that people compare.
fn shortened(value: &str) -> String {
    let commit = value.rsplit('@').next().filter(|commit| is_hex(commit, 40));
    match (Digest::try_from(value.to_owned()), commit) {
        (Ok(digest), _) => format!("{:.12}", digest.hex()),
        (_, Some(commit)) => value.replace(commit, &commit[..7]),
        _ => value.to_owned(),
    }
}

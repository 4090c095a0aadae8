//! `d2t` leads each token of a reduced draft vocabulary to a target token of its own.

use std::collections::{BTreeSet, HashMap};

use super::{Skip, Subject, model_of, tensors_of};
use crate::checkpoint::{D2T, T2D, Tensors, TokenMap};
use crate::finding::{Code, Finding, Fix, Label, TargetIds};

const EXPORT_AGAIN: &str = "export the draft again with the map that its head was trained with";

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let draft = model_of(subject.draft)?;
    let Some(draft_vocab) = draft.draft_vocab() else {
        return Ok(());
    };
    let tensors = tensors_of(subject.draft)?;
    let map = &subject.draft.token_map;
    TokenMap::require_read(tensors).map_err(Skip)?;
    // The map is judged against the draft's own `vocab_size`, which another rule holds to the
    // target's. A wrong target is then not also blamed on the map.
    let malformed = [
        malformed(
            tensors,
            TokenMap::d2t_name(tensors),
            &map.d2t,
            draft_vocab,
            "draft_vocab_size",
        ),
        malformed(tensors, T2D, &map.t2d, draft.vocab, "vocab_size"),
    ];
    if malformed.iter().any(Option::is_some) {
        findings.extend(malformed.into_iter().flatten());
        return Ok(());
    }

    let marked = map.marked_ids().map(BTreeSet::from_iter);
    match map.d2t.as_ref().zip(map.target_ids()) {
        Some((offsets, ids)) => findings.extend(
            Map {
                tensors,
                offsets,
                ids,
                marked,
                vocab: draft.vocab as i64,
            }
            .fault(),
        ),
        None if draft_vocab < draft.vocab => {
            let message = format!(
                "the head has {} of the target's {} tokens, and no `d2t` to say which",
                draft_vocab, draft.vocab
            );
            let label = tensors.label(D2T, "absent");
            let fix = from_t2d(marked.as_ref(), draft_vocab);
            findings.push(
                Finding::new(Code::MapMissing, message, EXPORT_AGAIN)
                    .at(label)
                    .fixed_by(fix),
            );
        }
        None => {}
    }
    Ok(())
}

/// Every producer keeps the rows of its head in the order of their tokens.
fn from_t2d(marked: Option<&BTreeSet<i64>>, rows: usize) -> Option<Fix> {
    (marked?.len() == rows).then(|| Fix::rewrite_token_map(TargetIds::Marked))
}

fn malformed(
    tensors: &Tensors,
    name: &str,
    values: &Option<Vec<i64>>,
    length: usize,
    key: &str,
) -> Option<Finding> {
    let info = tensors.get(name)?;
    let (code, message) = if info.shape != [length] {
        let message = format!("`{name}` is {:?}, but `{key}` is {length}", info.shape);
        (Code::TensorShape, message)
    } else if values.is_none() {
        let message = format!("`{name}` is stored as {}, which cannot hold it", info.dtype);
        (Code::TensorDtype, message)
    } else {
        return None;
    };
    Some(Finding::new(code, message, EXPORT_AGAIN).at(tensors.label(name, "as stored")))
}

struct Map<'a> {
    tensors: &'a Tensors,
    offsets: &'a [i64],
    /// The target id of each draft token.
    ids: Vec<i64>,
    /// The target ids that `t2d` marks.
    marked: Option<BTreeSet<i64>>,
    vocab: i64,
}

impl Map<'_> {
    /// The first fault only: each one brings on those after it.
    fn fault(&self) -> Option<Finding> {
        let is_other = |marked: &&BTreeSet<i64>| !marked.iter().eq(&self.ids);
        let rebuilt = |fault: Finding| {
            fault.fixed_by(from_t2d(
                self.marked.as_ref().filter(is_other),
                self.ids.len(),
            ))
        };
        let symptom = self
            .out_of_range()
            .or_else(|| self.duplicate())
            .map(rebuilt)
            .or_else(|| self.disagreement());
        self.placeholder()
            .map(rebuilt)
            .or_else(|| self.absolute(symptom.is_some()))
            .or(symptom)
    }

    fn placeholder(&self) -> Option<Finding> {
        let length = self.offsets.len();
        ((length as i64) < self.vocab && self.offsets.iter().all(|offset| *offset == 0)).then(|| {
            let message = format!(
                "`d2t` is all zero, so the head can propose only the first {length} of {} tokens",
                self.vocab
            );
            let label = self.label(length - 1, "zero, like every other");
            Finding::new(Code::MapPlaceholder, message, EXPORT_AGAIN).at(label)
        })
    }

    fn absolute(&self, fails_as_offsets: bool) -> Option<Finding> {
        let values: BTreeSet<i64> = self.offsets.iter().copied().collect();
        let sound_as_ids = values.len() == self.offsets.len()
            && values.iter().all(|value| (0..self.vocab).contains(value));
        let is_absolute = sound_as_ids
            && match &self.marked {
                Some(marked) => fails_as_offsets && values == *marked,
                None => fails_as_offsets || clusters(&values),
            };
        let entry = self.offsets.len() - 1;
        is_absolute.then(|| {
            let message = format!(
                "`d2t` holds absolute target ids, but it is read as offsets: entry {entry} \
                 means token {}, and would give {} of {}",
                self.offsets[entry], self.ids[entry], self.vocab
            );
            let help = "subtract each entry's index from it, so that target id = i + d2t[i]";
            let label = self.label(entry, "an id, not an offset");
            Finding::new(Code::MapAbsolute, message, help)
                .at(label)
                .fixed_by([Fix::rewrite_token_map(TargetIds::Absolute)])
        })
    }

    fn out_of_range(&self) -> Option<Finding> {
        let entry = self
            .ids
            .iter()
            .position(|id| !(0..self.vocab).contains(id))?;
        let message = format!(
            "`d2t` leads draft token {entry} to {}, outside the vocabulary of {}",
            self.ids[entry], self.vocab
        );
        let label = self.label(entry, "the first bad entry");
        Some(Finding::new(Code::MapRange, message, EXPORT_AGAIN).at(label))
    }

    fn duplicate(&self) -> Option<Finding> {
        let mut seen = HashMap::new();
        let mut entries = self.ids.iter().enumerate();
        let (first, second) = entries.find_map(|(at, id)| Some((seen.insert(id, at)?, at)))?;
        let message = format!(
            "`d2t` leads both draft tokens {first} and {second} to target token {}",
            self.ids[second]
        );
        let label = self.label(second, "the first bad entry");
        Some(Finding::new(Code::MapDuplicate, message, EXPORT_AGAIN).at(label))
    }

    fn disagreement(&self) -> Option<Finding> {
        let marked = self.marked.as_ref()?;
        let (message, label) = match self.ids.iter().position(|id| !marked.contains(id)) {
            Some(entry) => (
                format!(
                    "`d2t` leads draft token {entry} to {}, which `t2d` does not mark",
                    self.ids[entry]
                ),
                self.label(entry, "the first bad entry"),
            ),
            None if marked.len() != self.ids.len() => (
                format!(
                    "`t2d` marks {} tokens, but `d2t` has {}",
                    marked.len(),
                    self.ids.len()
                ),
                self.tensors.label(T2D, "marks too many"),
            ),
            None => return None,
        };
        // With as many marks as rows, either table may be the wrong one.
        let fix =
            (marked.len() != self.ids.len()).then(|| Fix::rewrite_token_map(TargetIds::Offsets));
        Some(
            Finding::new(Code::MapDisagrees, message, EXPORT_AGAIN)
                .at(label)
                .fixed_by(fix),
        )
    }

    fn label(&self, entry: usize, text: &str) -> Label {
        let line = |at: usize| {
            let offset = self.offsets.get(at)?;
            let id = self.ids[at];
            Some(format!("d2t[{at}] = {offset}  (target id {id})"))
        };
        let before = entry.checked_sub(1).and_then(line);
        let shard = self.tensors.get(D2T).map_or(0, |info| info.shard);
        self.tensors
            .listing(shard, [before, line(entry), line(entry + 1)], text)
    }
}

/// Whether distinct values lie as the ids of frequent tokens do: many side by side, with wide
/// gaps elsewhere. Such a vocabulary has neighbouring tokens, whose offsets would be equal, so
/// these values cannot be its offsets.
fn clusters(values: &BTreeSet<i64>) -> bool {
    let gaps: Vec<i64> = values
        .iter()
        .zip(values.iter().skip(1))
        .map(|(low, high)| high - low)
        .collect();
    let neighbours = gaps.iter().filter(|gap| **gap == 1).count();
    gaps.len() >= 64 && neighbours * 4 >= gaps.len() && gaps.iter().any(|gap| *gap > 8)
}

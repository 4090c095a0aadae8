//! Which texts a pass reads, and which of the target's states it keeps for each.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::rounding;
use crate::runtime::reading::Text;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fidelity {
    Rounded,
    Exact,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Wanted {
    pub(super) texts: Vec<Text>,
    /// By tap, and then by the number of the text.
    rows: BTreeMap<usize, BTreeMap<usize, Rows>>,
}

/// How many of a text's first rows are kept.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Rows {
    all: usize,
    exact: usize,
}

impl Fidelity {
    pub(super) fn bytes_for(self, columns: usize) -> usize {
        match self {
            Self::Rounded => rounding::bytes_for(columns),
            Self::Exact => size_of::<f32>() * columns,
        }
    }
}

impl Rows {
    fn fidelity(self, length: usize) -> Option<Fidelity> {
        let rounded = (length <= self.all).then_some(Fidelity::Rounded);
        (length <= self.exact)
            .then_some(Fidelity::Exact)
            .or(rounded)
    }
}

impl Wanted {
    pub fn add(&mut self, texts: &[Text], taps: &[usize], fidelity: Fidelity) {
        for text in texts {
            let number = self.number_of(text).unwrap_or_else(|| {
                self.texts.push(text.clone());
                self.texts.len() - 1
            });
            for tap in taps {
                let rows = self
                    .rows
                    .entry(*tap)
                    .or_default()
                    .entry(number)
                    .or_default();
                rows.all = rows.all.max(text.tokens.len());
                if fidelity == Fidelity::Exact {
                    rows.exact = rows.exact.max(text.tokens.len());
                }
            }
        }
    }

    /// Those of all the texts.
    pub fn tokens(&self) -> usize {
        self.texts.iter().map(|text| text.tokens.len()).sum()
    }

    /// What is kept, for states of this size.
    pub fn bytes(&self, columns: usize) -> u64 {
        let firsts = self.first_rows();
        let kept = self.taps().flat_map(|tap| self.kept_rows(tap, &firsts));
        kept.map(|(_, how)| how.bytes_for(columns) as u64).sum()
    }

    pub(super) fn taps(&self) -> impl Iterator<Item = usize> {
        self.rows.keys().copied()
    }

    /// A text with a shorter answer is a part of one with a longer one.
    pub(super) fn number_of(&self, text: &Text) -> Option<usize> {
        self.texts.iter().position(|own| {
            own.prompt_length == text.prompt_length && own.tokens.starts_with(&text.tokens)
        })
    }

    /// How the first `length` rows of the text with this number are kept, if they are.
    pub(super) fn fidelity(&self, tap: usize, number: usize, length: usize) -> Option<Fidelity> {
        self.rows.get(&tap)?.get(&number)?.fidelity(length)
    }

    /// The texts must be the same, since other ones would meet other experts and activations.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let covers = |tap: usize, number: usize, rows: &Rows| {
            self.fidelity(tap, number, rows.all).is_some()
                && self.fidelity(tap, number, rows.exact) == Some(Fidelity::Exact)
        };
        let mut theirs = other.rows.iter();
        self.texts == other.texts
            && theirs.all(|(tap, own)| own.iter().all(|(number, rows)| covers(*tap, *number, rows)))
    }

    /// For each token of each text, the first row of the pass that ends the same tokens. Its states
    /// are the same, so a system prompt is kept once.
    pub(super) fn first_rows(&self) -> Vec<Vec<usize>> {
        let mut known = HashMap::new();
        let mut row = 0;
        let of_text = |text: &Text| {
            let mut before = None;
            let first = |token: &u32| {
                let first = *known.entry((before, *token)).or_insert(row);
                before = Some(first);
                row += 1;
                first
            };
            text.tokens.iter().map(first).collect()
        };
        self.texts.iter().map(of_text).collect()
    }

    /// Those of `first_rows` that are kept at this tap.
    pub(super) fn kept_rows(&self, tap: usize, firsts: &[Vec<usize>]) -> BTreeMap<usize, Fidelity> {
        let mut kept = BTreeMap::new();
        for (number, rows) in self.rows.get(&tap).into_iter().flatten() {
            for (before, row) in firsts[*number].iter().enumerate() {
                if let Some(wanted) = rows.fidelity(before + 1) {
                    let fidelity = kept.entry(*row).or_insert(wanted);
                    *fidelity = wanted.max(*fidelity);
                }
            }
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_prompt_is_kept_once_and_exact_states_serve_for_rounded_ones() {
        let text = |tokens: &[u32]| Text {
            tokens: tokens.to_vec(),
            prompt_length: 2,
        };
        let texts = [text(&[1, 2, 3, 4]), text(&[1, 2, 5]), text(&[1, 2, 3])];
        let mut rounded = Wanted::default();
        rounded.add(&texts, &[7], Fidelity::Rounded);
        assert_eq!((rounded.tokens(), rounded.bytes(64)), (7, 5 * 37));

        let mut mixed = rounded.clone();
        mixed.add(&texts[2..], &[7], Fidelity::Exact);
        assert_eq!(mixed.bytes(64), 3 * 256 + 2 * 37);
        assert!(mixed.covers(&rounded) && !rounded.covers(&mixed));
        rounded.add(&texts[..1], &[8], Fidelity::Rounded);
        assert!(!mixed.covers(&rounded));
    }
}

//! What a finished pass leaves, and the readings that are made of it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::kept::Kept;
use super::wanted::Wanted;
use crate::runtime::backend::{BackendRef, Buffer};
use crate::runtime::reading::{Choices, FINAL, Reading, States, Text};

pub struct Captured {
    pub(super) backend: BackendRef,
    /// No more than this is handed out, though more may have been kept.
    pub(super) needed: Wanted,
    pub(super) first_rows: Vec<Vec<usize>>,
    pub(super) kept: BTreeMap<usize, Arc<Kept>>,
    /// For each text.
    pub(super) choices: Vec<Choices>,
    /// Where it is cached.
    pub(super) folder: Option<PathBuf>,
}

impl Captured {
    /// Those of `texts` for which the inputs of all these layers are needed.
    pub fn read(&self, texts: &[Text], layers: &[usize]) -> Vec<Reading> {
        let mut readings = self.read_any(texts, layers);
        readings.retain(|reading| reading.has(layers));
        readings
    }

    /// Each with as many of these layers as are needed for it.
    pub fn read_any(&self, texts: &[Text], layers: &[usize]) -> Vec<Reading> {
        let read = |text: &Text| {
            let number = self.needed.number_of(text)?;
            let states = |tap: &usize| Some((*tap, self.states(*tap, number, text.tokens.len())?));
            let choices = &self.choices[number];
            Some(Reading {
                text: text.clone(),
                choices: choices.tokens[..text.answer_length()].to_vec(),
                states: layers.iter().chain(&[FINAL]).filter_map(states).collect(),
            })
        };
        texts.iter().filter_map(read).collect()
    }

    /// Whether every logit was a number.
    pub fn is_finite(&self) -> bool {
        self.choices.iter().all(|choices| choices.finite)
    }

    /// Has the next probe read the target again.
    pub fn uncache(&self) {
        let _ = self.folder.as_ref().map(fs::remove_dir_all);
    }

    fn states(&self, tap: usize, number: usize, length: usize) -> Option<States> {
        let fidelity = self.needed.fidelity(tap, number, length)?;
        let kept = Arc::clone(&self.kept[&tap]);
        let rows = self.first_rows[number][..length].to_vec();
        let backend = self.backend;
        Some(Arc::new(move || {
            Buffer::new(
                backend,
                [length, kept.columns],
                kept.values(&rows, fidelity),
            )
        }))
    }
}

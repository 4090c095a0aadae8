//! Writes a draft's files with some fixes made.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::card::Card;
use super::layout;
use super::selection::Applied;
use crate::audit::{Audit, Opened};
use crate::checkpoint::write::{ConfigFile, Weights};
use crate::checkpoint::{CARD, CONFIG, Checkpoint, Role};
use crate::error::{Error, Result};
use crate::finding::{Fix, Side, TensorFix};
use crate::support::{atomic, text};

/// How the names begin of the files that give a model's terms.
const TERMS: [&str; 5] = ["license", "licence", "notice", "copying", "use_policy"];

pub struct DraftCopy<'a> {
    original: &'a Opened,
    card: Card<'a>,
}

impl<'a> DraftCopy<'a> {
    pub fn of(original: &'a Opened) -> Result<Self> {
        let card = Card::of(original)?;
        Ok(Self { original, card })
    }

    /// Writes the draft of `from`, with `fixes` made, into `folder`. `all` has the earlier ones too.
    pub fn write(&self, from: &Audit, fixes: &[Fix], all: &[Applied], folder: &Path) -> Result<()> {
        let Opened { source, checkpoint } = &from.draft;
        let write = |name: &str, bytes: &[u8]| {
            let path = folder.join(name);
            atomic::create(&path, bytes).map_err(|cause| Error::disk("write", &path, cause))
        };
        // A link to the original would let a later edit of the copy change both.
        let is_the_original = std::ptr::eq(&from.draft, self.original);
        let copy = |from: &Path, to: &Path| {
            if !is_the_original && fs::hard_link(from, to).is_ok() {
                return Ok(());
            }
            atomic::output(to, |file| io::copy(&mut File::open(from)?, file).map(drop))
        };

        let (config, of_tensors) = edited_config(from, fixes)?;
        write(CONFIG, config.text().as_bytes())?;
        let has_a_verifier = config.0.contains_key(layout::SPECULATORS);
        write(CARD, self.card.text(all, has_a_verifier).as_bytes())?;
        let is_removed = |name: &str| {
            let mut all = fixes.iter();
            all.any(|fix| matches!(fix, Fix::RemoveFile { file } if file == name))
        };
        for name in source
            .top_level_names()
            .filter(|name| is_carried_over(name) && !is_removed(name))
        {
            let is_for_it = |fix: &Fix| matches!(fix, Fix::SaveAsUtf8 { file, .. } if file == name);
            if fixes.iter().any(is_for_it) {
                write(name, text::decode_lossy(&source.read(name)?).as_bytes())?;
            } else {
                let path = folder.join(name);
                copy(&source.fetch(name)?, &path)
                    .map_err(|cause| Error::disk("write", &path, cause))?;
            }
        }

        let tensors = match &checkpoint.tensors {
            Some(tensors) if !fixes.contains(&Fix::RebuildIndex { side: Side::Draft }) => {
                tensors.clone()
            }
            _ => Checkpoint::loose_tensors(Side::Draft, source)?,
        };
        let mut weights = Weights::open(source, &tensors)?;
        for fix in of_tensors {
            weights.apply(&fix, checkpoint)?;
        }
        weights.write(folder, copy)
    }
}

/// Gives the fixes that are left for the tensors too, in the order in which to make them.
fn edited_config(from: &Audit, fixes: &[Fix]) -> Result<(ConfigFile, Vec<TensorFix>)> {
    let draft = &from.draft.checkpoint;
    let unreadable = || Error::unproven(format!("the draft's {CONFIG} cannot be read"));
    let config = draft
        .files
        .get(CONFIG)
        .and_then(|bytes| ConfigFile::parse(bytes));
    let mut config = config.ok_or_else(unreadable)?;
    // It names code, which stays behind.
    config.unset("auto_map");

    let layout = fixes.iter().find_map(|fix| match fix {
        Fix::Repackage { layout } => Some(*layout),
        _ => None,
    });
    let before = layout.map(|layout| layout::preparation(from, layout));
    let mut of_tensors = Vec::new();
    for fix in fixes.iter().chain(before.iter().flatten()) {
        match fix {
            Fix::SetConfigKey { key, value, .. } => config.set(key, value.clone()),
            Fix::RemoveConfigKey { key, .. } => drop(config.unset(key)),
            Fix::Tensors(fix) => of_tensors.push(fix.clone()),
            _ => {}
        }
    }
    if let Some(layout) = layout {
        config = layout::rearranged(config, from, layout);
    }
    // Fixes name tensors as they were, and a long prefix may lie under a short one.
    of_tensors.sort_by_key(|fix| match fix {
        TensorFix::RenameTensors { from, .. } => Some(std::cmp::Reverse(from.len())),
        _ => None,
    });
    Ok((config, of_tensors))
}

/// Beside the config, the card and the weights: what an engine reads that is no code, and the terms.
fn is_carried_over(name: &str) -> bool {
    let is_of_terms = TERMS
        .iter()
        .any(|start| name.to_lowercase().starts_with(start));
    match Role::of(name) {
        Role::Code => false,
        Role::Tokenizer | Role::ChatTemplate => !Role::is_unread(name),
        _ => is_of_terms || Role::is_a_companion(name),
    }
}

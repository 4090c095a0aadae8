//! Whether the model that a server names is the pair's. Only a repository and a commit prove it.

use std::fmt;

use crate::audit::Opened;
use crate::engine::live::{Served, Sizes};
use crate::pair::{RepoId, is_commit, is_short_commit};

/// Words in a GGUF file's name that say nothing of whose weights it holds.
const NEUTRAL_WORDS: &str =
    r"^(gguf|ggml|model|target|of|\d{5}|(i?q|b?f|fp|mxfp|i)\d+|[01kmsl]|xl|xx?s|nl|ud)$";
/// Conversion may add or drop a few small tensors.
const PARAMETER_TOLERANCE: f64 = 0.001;

#[derive(Debug, PartialEq)]
pub enum Identity {
    Same,
    /// All that is reported agrees, and this is still open.
    Alike(&'static str),
    Unknown,
    /// How it differs.
    Other(String),
}

/// Where a server says that a model is.
pub enum Place<'a> {
    Hub(RepoId, Option<&'a str>),
    /// The last name of a path.
    Local(&'a str),
}

impl<'a> Place<'a> {
    pub fn of(served: &'a Served) -> Self {
        let names = served.name.split(['/', '\\']);
        let names: Vec<&str> = names.filter(|name| !name.is_empty()).collect();
        let last = names.last().copied().unwrap_or_default();
        if let [.., folder, "snapshots", commit] = names[..]
            && let Some(name) = folder.strip_prefix("models--")
            && let Some(repo) = RepoId::parse(&name.replacen("--", "/", 1))
            && is_commit(commit)
        {
            return Self::Hub(repo, Some(commit));
        }
        match RepoId::parse(&served.name).filter(|_| !last.ends_with(".gguf")) {
            Some(repo) => Self::Hub(repo, served.revision.as_deref()),
            None => Self::Local(last),
        }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hub(repo, Some(revision)) => write!(f, "{repo}@{revision}"),
            Self::Hub(repo, None) => repo.fmt(f),
            Self::Local(name) => f.write_str(name),
        }
    }
}

pub fn of(served: &Served, sizes: Option<&Sizes>, ours: &Opened) -> Identity {
    if let Some(difference) = sizes.and_then(|sizes| difference_in(sizes, ours)) {
        return Identity::Other(difference);
    }
    let identity = ours.source.identity();
    let our_name = match (&identity, &ours.source.origin) {
        _ if let Some(gguf) = &ours.checkpoint.gguf => gguf.file.clone(),
        (Some((repo, _)), _) => repo.name.clone(),
        (None, folder) => folder.short(),
    };
    let by_name = |name: &str| {
        if name.eq_ignore_ascii_case(&our_name) {
            Identity::Alike("is known only by a folder's name")
        } else {
            Identity::Unknown
        }
    };
    match (Place::of(served), identity) {
        (Place::Hub(repo, revision), Some((our_repo, commit))) => {
            let mut names = [Some(our_repo), ours.source.current_name()].into_iter();
            if names.any(|name| name.is_some_and(|name| name.is(&repo))) {
                at_revision(revision, &commit)
            } else if repo.name.eq_ignore_ascii_case(&our_name) {
                // A mirror, or a relative path.
                Identity::Unknown
            } else {
                Identity::Other("that is another repository".to_owned())
            }
        }
        (Place::Hub(repo, _), None) => by_name(&repo.name),
        (Place::Local(file), _) if sizes.is_some() => {
            if could_be_named(file, &our_name) {
                Identity::Alike("is known only by its file's name and its sizes")
            } else {
                Identity::Unknown
            }
        }
        (Place::Local(folder), _) => by_name(folder),
    }
}

fn at_revision(revision: Option<&str>, commit: &str) -> Identity {
    let is_a_commit = |text: &&str| is_commit(text) || is_short_commit(text);
    match revision.filter(is_a_commit) {
        Some(digits) if commit.starts_with(&digits.to_ascii_lowercase()) => Identity::Same,
        Some(_) => Identity::Other("that is another commit".to_owned()),
        None => Identity::Alike("has no commit"),
    }
}

/// Whether every word of a file's name is a format's, or a part of the model's name.
fn could_be_named(file: &str, model: &str) -> bool {
    let neutral = regex::Regex::new(NEUTRAL_WORDS).expect("the pattern is a constant");
    let file = file.to_lowercase();
    let model = model.to_lowercase();
    let mut words = file.split(|c: char| !c.is_alphanumeric());
    words.all(|word| neutral.is_match(word) || model.contains(word))
}

fn difference_in(sizes: &Sizes, ours: &Opened) -> Option<String> {
    let checkpoint = &ours.checkpoint;
    let both = sizes
        .bytes
        .zip(checkpoint.gguf.as_ref().map(|own| own.tensor_bytes));
    if let Some((theirs, ours)) = both.filter(|(theirs, ours)| theirs != ours) {
        return Some(format!("its weights take {theirs} bytes, not {ours}"));
    }
    let model = checkpoint.model.as_ref()?;
    if sizes.hidden != model.hidden {
        return Some(format!(
            "its hidden size is {}, not {}",
            sizes.hidden, model.hidden
        ));
    }
    if sizes.vocab != model.vocab {
        return Some(format!(
            "it has {} tokens, not {}",
            sizes.vocab, model.vocab
        ));
    }
    // Only of a plain decoder: conversion leaves out other towers, and packed weights are no count.
    if let Some(tensors) = checkpoint.tensors.as_ref().filter(|_| {
        !model.quantised && model.audited_spec().is_some() && model.unsupported.is_empty()
    }) {
        let of_the_decoder = tensors.by_name.iter().filter(|(name, _)| {
            model
                .names
                .layer_of(name)
                .is_some_and(|(layer, _)| layer < model.layers)
        });
        let size = |shape: &[usize]| shape.iter().map(|n| *n as f64).product::<f64>();
        let layers: f64 = of_the_decoder.map(|(_, tensor)| size(&tensor.shape)).sum();
        let all: f64 = tensors.by_name.values().map(|t| size(&t.shape)).sum();
        // A tied head may be stored a second time.
        let embedding = size(&[model.vocab, model.hidden]);
        let least = layers + embedding;
        let most = all + embedding;
        let range = least * (1.0 - PARAMETER_TOLERANCE)..=most * (1.0 + PARAMETER_TOLERANCE);
        if !range.contains(&(sizes.parameters as f64)) {
            return Some(format!("it has {} weights, not {all}", sizes.parameters));
        }
    }
    // A base model and its chat model have the same sizes, but seldom the same end token.
    let end = sizes.end_token.as_ref()?;
    let tokens = &checkpoint.vocabulary.as_ref()?.tokens;
    let by_id = checkpoint.stop_ids.iter().filter_map(|id| tokens.get(id));
    let ours: Vec<&String> = by_id
        .chain(checkpoint.chat.special_tokens.get("eos_token"))
        .collect();
    (!ours.contains(&end))
        .then(|| Some(format!("its end token is {end}, not {}", ours.first()?)))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_may_shorten_the_models_and_add_only_a_format() {
        let could_be = |file| could_be_named(file, "SmolLM2-360M-Instruct");
        assert!(could_be("smol-360M.gguf") && could_be("ggml-model-f16.gguf"));
        assert!(could_be("SmolLM2-360M-Instruct-IQ4_XS-00001-of-00002.gguf"));
        assert!(!could_be("SmolLM2-360M-Instruct-medical.gguf") && !could_be("smol-135M.gguf"));
    }
}

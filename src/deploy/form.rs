//! What a form of deployment is given, and what it hands back.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::catalog::Catalogs;
use super::data::{Node, Parsed};
use super::files::Files;
use super::place::Place;
use super::process::ProcessSpec;
use super::program::Servers;
use super::text::Text;
use super::walk::exemplified;
use super::word::is_a_script;
use crate::finding::Label;

pub const STANDARD_INPUT: &str = "-";

pub struct Form {
    /// The first form that claims a file reads it.
    pub claims: fn(&Input) -> bool,
    /// The error says why the file could not be read.
    pub read: fn(&Input) -> Result<Vec<Started>, String>,
}

/// What holds for every file of a scan.
pub struct Search {
    pub servers: Servers,
    /// From `--env`, for the variables that the files leave open.
    pub variables: BTreeMap<String, String>,
    /// From `--mount`: a path or a bucket of the server's, and the folder here that it is.
    pub mounts: Vec<(String, PathBuf)>,
    pub files: Files,
    pub catalogs: Catalogs,
}

/// One file.
pub struct Input<'a> {
    pub search: &'a Search,
    pub path: &'a Path,
    pub text: Text,
    parsed: OnceCell<Parsed>,
}

/// A server, speculative or not, and what starts it.
#[derive(Clone, Debug)]
pub struct Started {
    /// In the file that starts it, and not in one that this sources or mounts.
    pub at: Label,
    /// The Compose service, the Kubernetes object or the like.
    pub name: Option<String>,
    pub process: ProcessSpec,
    /// The workers of a leader, which are one server with it and should serve the same pair.
    pub copies: Vec<ProcessSpec>,
}

impl Started {
    pub fn processes(&self) -> impl Iterator<Item = &ProcessSpec> {
        [&self.process].into_iter().chain(&self.copies)
    }
}

impl<'a> Input<'a> {
    pub fn new(search: &'a Search, path: &'a Path, text: Text) -> Self {
        Self {
            search,
            path,
            text,
            parsed: OnceCell::new(),
        }
    }

    /// Where the file is.
    pub fn place(&self) -> Place {
        let search = self.search;
        Place::beside(self.path, &search.files, &search.variables).with_folders(&search.mounts)
    }

    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        let real = exemplified(self.path);
        let own = real
            .as_deref()
            .unwrap_or(self.path)
            .extension()
            .unwrap_or_default();
        extensions.iter().any(|one| own.eq_ignore_ascii_case(one))
    }

    pub fn name(&self) -> &str {
        let name = self.path.file_name().and_then(|name| name.to_str());
        name.unwrap_or_default()
    }

    pub fn is_data(&self) -> bool {
        self.has_extension(&["yaml", "yml", "json", "toml"])
            || self.is_a_stream() && !self.is_a_script()
    }

    pub fn is_a_script(&self) -> bool {
        let is_a_mapping = |line: &str| {
            let first = line.split_whitespace().next();
            first.is_some_and(|word| word.ends_with(':') || word.starts_with(['{', '-']))
        };
        let mut lines = self.text.lines().map(str::trim);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
        is_a_script(&self.path.to_string_lossy(), &self.text)
            || self.is_a_stream() && !first.is_some_and(is_a_mapping)
    }

    /// It has no name that would say what it holds.
    fn is_a_stream(&self) -> bool {
        self.path == Path::new(STANDARD_INPUT) || self.path.starts_with("/dev")
    }

    /// Whether `text` begins in this file.
    pub fn holds(&self, text: &Text) -> bool {
        let both = text.pieces().first().zip(self.text.pieces().first());
        both.is_some_and(|(one, own)| std::sync::Arc::ptr_eq(&one.document, &own.document))
    }

    /// Those that can be parsed. If none can, the error says why.
    pub fn documents(&self) -> Result<&[Node], String> {
        let Parsed { documents, broken } = self.parsed();
        match broken.first() {
            Some((_, cause)) if documents.is_empty() => Err(cause.clone()),
            _ => Ok(documents),
        }
    }

    pub fn parsed(&self) -> &Parsed {
        let parse = || Parsed::of(&self.text, self.has_extension(&["toml"]));
        self.parsed.get_or_init(parse)
    }

    /// The place of the first of `words` that is written in this file, or else the file's start.
    pub fn label<'b>(&self, words: impl IntoIterator<Item = &'b Text>) -> Label {
        let document = &self.text.pieces()[0].document;
        let mut pieces = words.into_iter().flat_map(Text::pieces);
        let own = pieces.find(|piece| std::sync::Arc::ptr_eq(&piece.document, document));
        Label::new(document, own.map_or(0..0, |p| p.span()), "started here")
    }
}

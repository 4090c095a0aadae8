//! What a form of deployment is given, and what it hands back.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::catalog::Catalogs;
use super::data::{self, Node};
use super::files::Files;
use super::place::Place;
use super::process::ProcessSpec;
use super::program::Servers;
use super::text::Text;
use crate::finding::Label;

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
    documents: OnceCell<Result<Vec<Node>, String>>,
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

impl<'a> Input<'a> {
    pub fn new(search: &'a Search, path: &'a Path, text: Text) -> Self {
        Self {
            search,
            path,
            text,
            documents: OnceCell::new(),
        }
    }

    /// Where the file is.
    pub fn place(&self) -> Place {
        let search = self.search;
        Place::beside(self.path, &search.files, &search.variables).with_folders(&search.mounts)
    }

    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        let own = self.path.extension().unwrap_or_default();
        extensions.iter().any(|one| own.eq_ignore_ascii_case(one))
    }

    pub fn name(&self) -> &str {
        let name = self.path.file_name().and_then(|name| name.to_str());
        name.unwrap_or_default()
    }

    pub fn is_data(&self) -> bool {
        self.has_extension(&["yaml", "yml", "json", "toml"])
    }

    /// Whether `text` begins in this file.
    pub fn holds(&self, text: &Text) -> bool {
        let both = text.pieces().first().zip(self.text.pieces().first());
        both.is_some_and(|(one, own)| std::sync::Arc::ptr_eq(&one.document, &own.document))
    }

    /// As TOML if its name says so, and otherwise as YAML.
    pub fn documents(&self) -> Result<&[Node], String> {
        let parsed = self.documents.get_or_init(|| {
            if self.has_extension(&["toml"]) {
                Ok(vec![data::toml::document(&self.text)?])
            } else {
                data::yaml::documents(&self.text)
            }
        });
        parsed.as_deref().map_err(Clone::clone)
    }

    /// The place of the first of `words` that is written in this file, or else the file's start.
    pub fn label<'b>(&self, words: impl IntoIterator<Item = &'b Text>) -> Label {
        let document = &self.text.pieces()[0].document;
        let mut pieces = words.into_iter().flat_map(Text::pieces);
        let own = pieces.find(|piece| std::sync::Arc::ptr_eq(&piece.document, document));
        Label::new(document, own.map_or(0..0, |p| p.span()), "started here")
    }
}

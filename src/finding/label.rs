//! Places in files that a finding points at.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whose file it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Pair,
    Target,
    Draft,
    /// A file that starts a server, or that gives it a value.
    Deployment,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Text that can be shown under a finding.
#[derive(Clone, Debug)]
pub struct Document {
    pub side: Side,
    /// The file's name within its repository or folder.
    pub file: String,
    /// The name for a terminal, which may hold a local path.
    pub title: String,
    pub text: String,
    /// False for our own listing of a binary file, whose line numbers mean nothing elsewhere.
    pub verbatim: bool,
    /// Found when first needed, since one file may hold thousands of servers.
    pub line_ends: OnceLock<Vec<usize>>,
}

#[derive(Clone, Debug)]
pub struct Label {
    pub document: Arc<Document>,
    pub span: Range<usize>,
    pub text: String,
}

/// A place that a finding points at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    pub side: Side,
    /// Relative to that side's repository or folder; a deployment's is relative to the folder scanned.
    pub file: String,
    /// Counted from 1; absent in a binary file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// In characters, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
    pub label: String,
    /// For a deployment file, the path that opens it and the column after the label.
    #[serde(skip)]
    pub opened: Option<(String, usize)>,
}

impl Label {
    /// Labels `span`, cut down to its first line.
    pub fn new(document: &Arc<Document>, span: Range<usize>, text: impl Into<String>) -> Self {
        let source = &document.text;
        let start = source.floor_char_boundary(span.start);
        let end = source.floor_char_boundary(span.end).max(start);
        let end = source[start..end]
            .find(['\r', '\n'])
            .map_or(end, |at| start + at);
        Self {
            document: Arc::clone(document),
            span: start..end,
            text: text.into(),
        }
    }

    /// The line and column where the label starts, both counted from 0.
    pub fn position(&self) -> (usize, usize) {
        let text = &self.document.text;
        let find = || text.match_indices('\n').map(|(at, _)| at).collect();
        let ends = self.document.line_ends.get_or_init(find);
        let line = ends.partition_point(|end| *end < self.span.start);
        let line_start = ends[..line].last().map_or(0, |end| end + 1);
        (line, text[line_start..self.span.start].chars().count())
    }

    pub fn location(&self) -> Location {
        let position = self.document.verbatim.then(|| self.position());
        let length = self.document.text[self.span.clone()].chars().count();
        let opened = position.map(|(_, column)| (self.document.title.clone(), column + 1 + length));
        Location {
            opened: opened.filter(|_| self.document.side == Side::Deployment),
            side: self.document.side,
            file: self.document.file.clone(),
            line: position.map(|(line, _)| line + 1),
            column: position.map(|(_, column)| column + 1),
            label: self.text.clone(),
        }
    }
}

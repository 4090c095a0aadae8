//! Failures that say nothing about a pair. What is wrong with a pair is a `Finding`.

use std::fmt::Display;
use std::path::Path;

use crate::finding::Label;
use crate::support::secrets;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage, or a pair file, prompt file or record that cannot be read.
    Input,
    /// The hub refused or does not have something, or it is not cached and we are offline.
    Unavailable,
    /// Network, disk, memory or device.
    Environment,
    /// Nothing could be judged, and the input is not at fault.
    Unproven,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub help: Option<String>,
    pub labels: Vec<Label>,
    /// Whether the hub itself said that there is no such thing.
    pub is_not_found: bool,
    /// Whether the hub itself refused, so that asking again soon is of no use.
    pub is_lasting: bool,
}

impl Error {
    fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: secrets::redact(&message.to_string()),
            help: None,
            labels: Vec::new(),
            is_not_found: false,
            is_lasting: false,
        }
    }

    pub fn input(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self {
            is_not_found: true,
            ..Self::unavailable(message)
        }
    }

    pub fn environment(message: impl Display) -> Self {
        Self::new(ErrorKind::Environment, message)
    }

    pub fn unproven(message: impl Display) -> Self {
        Self::new(ErrorKind::Unproven, message)
    }

    /// A file of the user's that cannot be read.
    pub fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::input(format!("cannot read {}: {cause}", path.display()))
    }

    pub fn disk(verb: &str, path: &Path, cause: impl Display) -> Self {
        Self::environment(format!("cannot {verb} {}: {cause}", path.display()))
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn at(mut self, label: impl Into<Option<Label>>) -> Self {
        self.labels.extend(label.into());
        self
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::environment(format!("the runtime failed: {error}"))
    }
}

//! The ways in which a server can differ from a record.

use std::fmt;

use crate::deploy::{Text, open};
use crate::finding::{Finding, Side};
use crate::support::secrets::{REDACTED, lacks_folders};

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Engine,
    /// Its values are `on` and `off`.
    Speculation,
    /// The name or path that the engine is given.
    Model(Side),
    Revision(Side),
    /// The repository that is downloaded for the engine.
    Download(Side),
    DownloadRevision(Side),
    Method,
    Steps,
    Topk,
    DraftTokens,
    /// A pinned install, or an image's tag.
    Release,
    Image,
    /// By its usual name. Its values have line feeds between them.
    Flag(String),
    /// Of a flag that takes JSON. Its recorded value is JSON too.
    Key {
        flag: String,
        key: String,
    },
    Variable(String),
}

#[derive(Clone, Debug)]
pub struct Difference {
    pub setting: Setting,
    /// What is to be written in the place of `found`, or nothing if that is to go.
    pub recorded: Option<String>,
    pub found: Option<Text>,
    /// What the user must do, if no edit of the deployment files can mend it.
    pub remedy: Option<String>,
    /// Which of the leader's workers has it.
    pub worker: Option<usize>,
}

#[derive(Default)]
pub struct Drift {
    pub differences: Vec<Difference>,
    /// What could not be compared.
    pub doubts: Vec<Finding>,
}

impl Difference {
    pub fn new(setting: Setting, recorded: Option<String>, found: Option<&Text>) -> Self {
        let is_left_out = |value: &&String| value.contains(REDACTED) || lacks_folders(value);
        let remedy = "a record keeps no secret or absolute path, so write this one in yourself";
        Self {
            remedy: recorded
                .as_ref()
                .filter(is_left_out)
                .map(|_| remedy.to_owned()),
            setting,
            recorded,
            found: found.cloned(),
            worker: None,
        }
    }

    pub fn by_hand(self, remedy: impl Into<String>) -> Self {
        let remedy = Some(remedy.into());
        Self { remedy, ..self }
    }

    pub(super) fn is_open(&self) -> bool {
        self.found.as_deref().is_some_and(open::is_open)
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Engine => f.write_str("the engine"),
            Self::Speculation => f.write_str("speculation"),
            Self::Model(side) | Self::Download(side) => write!(f, "the {side}"),
            Self::Revision(side) | Self::DownloadRevision(side) => {
                write!(f, "the {side}'s revision")
            }
            Self::Method => f.write_str("the method"),
            Self::Steps => f.write_str("the number of draft steps"),
            Self::Topk => f.write_str("the tree's topk"),
            Self::DraftTokens => f.write_str("the number of draft tokens"),
            Self::Release => f.write_str("the release"),
            Self::Image => f.write_str("the image"),
            Self::Flag(name) | Self::Variable(name) => write!(f, "`{name}`"),
            Self::Key { flag, key } => write!(f, "`{key}` in `{flag}`"),
        }
    }
}

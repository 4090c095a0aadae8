//! One setting of a server, and the value that it is to have.

use std::fmt;

use serde_json::Value;

use crate::engine::flags::Flags;
use crate::engine::launch::deployed::Deployed;
use crate::finding::Side;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    /// By its usual name, with any key of its JSON after a dot. Empty for the word that has no flag.
    Flag(String),
    Variable(String),
    Image,
    /// The release that an install is pinned to.
    Pin,
    Download(Side),
    DownloadRevision(Side),
}

#[derive(Clone, Debug)]
pub struct Change {
    pub name: Name,
    /// Absent if it is to go. A switch has none, and a key has one, as JSON.
    pub values: Option<Vec<String>>,
    /// Flags in their usual order, which says where this one goes if it is new.
    pub order: Vec<String>,
    /// Which of a leader and its workers is to have it, if not all.
    pub process: Option<usize>,
}

impl Change {
    pub fn new(name: Name, value: Option<&str>) -> Self {
        Self {
            name,
            values: value.map(|value| vec![value.to_owned()]),
            order: Vec::new(),
            process: None,
        }
    }

    /// For a setting that has several `names`. Nothing if the engine has none for it.
    pub fn of_setting(flags: &Flags, names: &[&str], value: Option<Value>) -> Option<Self> {
        let is_given = |name: &&&str| match **name {
            "" => !flags.positional.is_empty(),
            name => {
                let (flag, key) = name.split_once('.').unwrap_or_default();
                flags.has(name) || flags.keys(flag).iter().any(|(own, _)| own == key)
            }
        };
        let name = names.iter().find(is_given).or(names.first())?;
        let value = value.map(|value| match value {
            Value::String(text) if !name.contains('.') => text,
            json => json.to_string(),
        });
        Some(Self::new(Name::Flag((*name).to_owned()), value.as_deref()))
    }

    /// `release` is to take the place of an image's tag or of a pinned install's version.
    pub fn of_release(server: &Deployed, release: &str) -> Option<Self> {
        let (_, old) = server.release()?;
        let image = server.place().image.as_ref();
        let halves = image.and_then(|image| image.rsplit_once(&format!(":{old}")));
        Some(match halves {
            Some((name, digest)) => {
                Self::new(Name::Image, Some(&format!("{name}:{release}{digest}")))
            }
            None => Self::new(Name::Pin, Some(release)),
        })
    }

    /// A flag covers its keys.
    pub(super) fn covers(&self, name: &Name) -> bool {
        match (&self.name, name) {
            (Name::Flag(flag), Name::Flag(key)) if key.split('.').next() == Some(flag) => true,
            (own, name) => own == name,
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(name) if name.is_empty() => f.write_str("the model"),
            Self::Flag(name) | Self::Variable(name) => f.write_str(name),
            Self::Image => f.write_str("the image"),
            Self::Pin => f.write_str("the release that is installed"),
            Self::Download(side) => write!(f, "the {side} that is downloaded"),
            Self::DownloadRevision(side) => write!(f, "the revision of the {side}'s download"),
        }
    }
}

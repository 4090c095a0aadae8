//! Whether a command succeeds, as far as the script itself says.

use std::collections::BTreeSet;

pub type Names = BTreeSet<String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Status {
    Known(bool),
    /// So long as these variables and arguments are not given.
    ByDefault(bool, Names),
    /// It is decided when the script runs. This is the likelier outcome.
    Open(bool),
    /// It holds if the open variable `name` has this value, or with `is_equal` off, if it has not.
    Compared {
        name: String,
        value: String,
        is_equal: bool,
    },
    /// A step that prepares for the server, and fails only by accident.
    #[default]
    Expected,
}

impl Status {
    pub fn decided(&self) -> Option<bool> {
        match self {
            Self::Known(held) | Self::ByDefault(held, _) => Some(*held),
            _ => None,
        }
    }

    /// The likelier comes first.
    pub fn outcomes(&self) -> Vec<bool> {
        match self {
            Self::Known(held) | Self::ByDefault(held, _) => vec![*held],
            Self::Open(likely) => vec![*likely, !likely],
            Self::Compared { .. } | Self::Expected => vec![true, false],
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Known(held) => Self::Known(!held),
            Self::ByDefault(held, names) => Self::ByDefault(!held, names),
            Self::Compared {
                name,
                value,
                is_equal,
            } => Self::Compared {
                name,
                value,
                is_equal: !is_equal,
            },
            other => Self::Open(!other.outcomes()[0]),
        }
    }
}

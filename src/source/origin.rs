//! A model's place, as reports and records name it.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::pair::{Reference, RepoId, is_commit};

/// Where a model's files come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Origin {
    Hub {
        repo: String,
        commit: String,
    },
    Folder {
        /// Relative to the pair file, where there is one.
        path: String,
    },
}

impl Origin {
    /// How to open it again. A folder's path is taken from `pair_folder`.
    pub fn reference(&self, pair_folder: &Path) -> Result<Reference> {
        match self {
            Self::Folder { path } => {
                let joined = pair_folder.join(path);
                // In a hub cache a file is a link, and only the link has its name.
                let real = joined.canonicalize().ok().filter(|real| real.is_dir());
                Ok(Reference::Folder {
                    path: real.unwrap_or(joined),
                    name: path.clone(),
                })
            }
            Self::Hub { repo, commit } => match RepoId::parse(repo) {
                Some(repo) if is_commit(commit) => Ok(Reference::Hub {
                    repo,
                    revision: Some(commit.clone()),
                }),
                _ => Err(Error::input(format!(
                    "`{repo}@{commit}` is no repository at a commit"
                ))),
            },
        }
    }

    /// Without the owner, or the folders above.
    pub fn short(&self) -> String {
        let text = self.to_string();
        text.trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_owned()
    }

    /// With the whole commit.
    pub fn in_full(&self) -> String {
        match self {
            Self::Hub { repo, commit } => format!("{repo}@{commit}"),
            Self::Folder { path } => path.clone(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hub { repo, commit } => write!(f, "{repo}@{commit:.7}"),
            Self::Folder { path } => f.write_str(path),
        }
    }
}

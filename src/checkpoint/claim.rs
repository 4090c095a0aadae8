//! A statement that ties a draft to a target, and who makes it.

use crate::finding::Label;
use crate::pair::{RepoId, parse_hub};

/// A relative path has the form of a repository's name, and often begins with one of these.
const FOLDER_NAMES: &str = "cache checkpoint checkpoints ckpt ckpts data experiments home mnt model \
    models out output outputs path pretrained results runs saves tmp weights workspace";

/// A statement that names another model.
#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    /// Absent where the name is no repository, such as a training-time path.
    pub repo: Option<RepoId>,
    /// A commit, the start of one, or a tag.
    pub commit: Option<String>,
    pub witness: Witness,
    pub label: Option<Label>,
}

/// Who makes a claim.
#[derive(Clone, Debug, PartialEq)]
pub enum Witness {
    /// A file of the draft.
    File(String),
    /// The built-in catalogue, on the word of this page.
    Catalogue(&'static str),
    /// The draft is the MTP layer inside the model that it names.
    Host,
}

impl std::fmt::Display for Witness {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(file) => write!(f, "the draft's {file}"),
            Self::Catalogue(url) => write!(f, "the draft's publisher, at {url},"),
            Self::Host => f.write_str("the place of the MTP layer"),
        }
    }
}

impl Claim {
    pub fn new(name: &str, witness: Witness, label: Option<Label>) -> Self {
        let is_folder = |repo: &RepoId| {
            repo.owner
                .split('_')
                .any(|word| FOLDER_NAMES.split(' ').any(|name| name == word))
        };
        // A path into the hub cache still says which repository and commit it was.
        let cached = name.split_once("models--").and_then(|(_, rest)| {
            let (repo, commit) = rest.trim_end_matches('/').split_once("/snapshots/")?;
            Some(format!("{}@{commit}", repo.replacen("--", "/", 1)))
        });
        let parsed = parse_hub(cached.as_deref().unwrap_or(name))
            .ok()
            .filter(|(repo, _)| !is_folder(repo));
        let (repo, revision) = parsed.unzip();
        // Only the end of a path is kept: the rest describes somebody's machine.
        let tail = name.trim_end_matches('/').rsplit(['/', '\\']).next();
        Self {
            name: repo
                .as_ref()
                .map_or(tail.unwrap_or(name).to_owned(), RepoId::to_string),
            repo,
            commit: revision.flatten().filter(|revision| revision != "main"),
            witness,
            label,
        }
    }
}

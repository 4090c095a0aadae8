//! The statements that tie a draft to a target, from every source that we read.

use super::{CONFIG, Checkpoint, Kind, catalogue};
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
    pub(super) fn new(name: &str, witness: Witness, label: Option<Label>) -> Self {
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
            name: (repo.as_ref()).map_or(tail.unwrap_or(name).to_owned(), RepoId::to_string),
            repo,
            commit: revision.flatten().filter(|revision| revision != "main"),
            witness,
            label,
        }
    }
}

impl Checkpoint {
    /// The models that this draft is said to be for, by anything firmer than its card's text.
    pub fn claims(&self) -> Vec<Claim> {
        if self.is_inside_a_model {
            let host =
                |(repo, commit)| Claim::new(&format!("{repo}@{commit}"), Witness::Host, None);
            return self.identity.clone().map(host).into_iter().collect();
        }
        let stated = self.in_catalogue().into_iter().filter(|entry| entry.stated);
        let declared =
            stated.map(|entry| Claim::new(entry.target, Witness::Catalogue(entry.source), None));
        let mut claims = self.card.base_models.clone();
        claims.extend(self.verifier().into_iter().chain(declared));
        claims
    }

    pub fn in_catalogue(&self) -> Vec<catalogue::Declared> {
        (self.identity.as_ref()).map_or_else(Vec::new, |(repo, _)| catalogue::for_draft(repo))
    }

    /// The target that a config in the speculators format names.
    pub fn verifier(&self) -> Option<Claim> {
        let verifier = self
            .config
            .as_ref()?
            .section("speculators_config")?
            .section("verifier")?;
        let label = verifier.label("name_or_path", "named here");
        Some(Claim::new(
            verifier.text("name_or_path")?,
            Witness::File(CONFIG.to_owned()),
            label,
        ))
    }

    pub fn is_compiled(&self) -> bool {
        matches!(
            self.model.as_ref().map(|model| &model.kind),
            Some(Kind::Compiled(_))
        )
    }
}

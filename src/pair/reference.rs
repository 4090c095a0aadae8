//! The ways to name a model: a folder, a GGUF file, `owner/name[:quant][@revision]` or a hub URL.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::support::digest::is_hex;

/// A hub repository's name, checked so that it is safe in a URL and in a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RepoId {
    pub owner: String,
    pub name: String,
    /// Which of its GGUF models is meant: a quantisation such as `Q4_K_M`, or a file.
    pub gguf: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reference {
    Hub {
        repo: RepoId,
        revision: Option<String>,
    },
    Folder {
        /// Or of a GGUF file.
        path: PathBuf,
        /// What to call it in findings and records: for a pair file, the path from there.
        name: String,
    },
}

impl RepoId {
    pub fn parse(text: &str) -> Option<Self> {
        let sound = |part: &str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            (1..=96).contains(&part.len())
                && part.chars().all(allowed)
                && !part.starts_with(['.', '-'])
                && !part.contains("..")
        };
        let (text, gguf) = text
            .split_once(':')
            .map_or((text, None), |(repo, own)| (repo, Some(own)));
        let (owner, name) = text.split_once('/')?;
        let is_sound_gguf = |own: &str| sound(own) || (is_gguf(own) && own.split('/').all(sound));
        (sound(owner) && sound(name) && gguf.is_none_or(is_sound_gguf)).then(|| Self {
            gguf: gguf.map(str::to_owned),
            owner: owner.to_owned(),
            name: name.to_owned(),
        })
    }

    /// The hub ignores letter case in names.
    pub fn is(&self, other: &Self) -> bool {
        self.owner.eq_ignore_ascii_case(&other.owner)
            && self.name.eq_ignore_ascii_case(&other.name)
            && self.gguf == other.gguf
    }

    /// The repository itself, which is what the hub knows.
    pub fn whole(&self) -> Self {
        Self {
            gguf: None,
            ..self.clone()
        }
    }
}

impl fmt::Display for RepoId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)?;
        self.gguf.iter().try_for_each(|gguf| write!(f, ":{gguf}"))
    }
}

pub fn is_gguf(name: &str) -> bool {
    name.ends_with(".gguf")
}

/// `models/a.gguf` has the form of one, and is a file.
pub fn is_a_repository(text: &str) -> bool {
    parse_hub(text).is_ok_and(|(repo, _)| !is_gguf(&repo.name))
}

/// Whether it is a folder or a GGUF file.
pub fn is_a_model(path: &Path) -> bool {
    path.is_dir() || (path.is_file() && is_gguf(&path.to_string_lossy()))
}

pub fn is_commit(revision: &str) -> bool {
    is_hex(revision, 40)
}

/// At least the seven digits that git and our reports show.
pub fn is_short_commit(revision: &str) -> bool {
    (7..40).contains(&revision.len()) && is_hex(revision, revision.len())
}

/// Refuses what git would, since a revision becomes part of a path in the cache.
pub fn check_revision(revision: &str) -> Result<String, String> {
    let revision = revision.trim();
    let bad_part = |part: &str| part.is_empty() || part.starts_with('.');
    let bad_character = |c: char| c.is_control() || " \\:?*[~^".contains(c);
    if revision.split('/').any(bad_part) || revision.contains(bad_character) {
        return Err(format!("`{revision}` is not a commit, branch or tag"));
    }
    Ok(if is_commit(revision) {
        revision.to_ascii_lowercase()
    } else {
        revision.to_owned()
    })
}

/// Reads a repository and its revision from `owner/name[@revision]` or a hub URL.
pub fn parse_hub(text: &str) -> Result<(RepoId, Option<String>), String> {
    let text = text.trim();
    let text = text.strip_prefix("hf://").unwrap_or(text);
    let (repo, revision) = match url_path(text)? {
        Some(path) => {
            let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
            let revision = match parts.get(2..).unwrap_or_default() {
                [] => None,
                [
                    "tree" | "blob" | "resolve" | "raw" | "commit" | "commits",
                    "refs",
                    "pr",
                    number,
                    ..,
                ] => Some(format!("refs/pr/{number}")),
                ["tree", revision]
                | [
                    "blob" | "resolve" | "raw" | "commit" | "commits",
                    revision,
                    ..,
                ] => Some(revision.replace("%2F", "/").replace("%2f", "/")),
                _ => return Err(format!("`{text}` is not the URL of a whole repository")),
            };
            let mut repo = parts[..parts.len().min(2)].join("/");
            let file = if parts.get(3) == Some(&"refs") { 6 } else { 4 };
            if let Some(file) = parts
                .get(file..)
                .map(|own| own.join("/"))
                .filter(|own| is_gguf(own))
            {
                repo = format!("{repo}:{file}");
            }
            (repo, revision)
        }
        None => match text.split_once('@') {
            Some((repo, revision)) => (repo.to_owned(), Some(revision.to_owned())),
            None => (text.trim_end_matches('/').to_owned(), None),
        },
    };
    let repo = RepoId::parse(&repo)
        .ok_or_else(|| format!("`{text}` is not a repository name of the form owner/name"))?;
    Ok((repo, revision.as_deref().map(check_revision).transpose()?))
}

/// The path of a URL on the hub. Another site's is refused, or we would audit a namesake.
fn url_path(text: &str) -> Result<Option<&str>, String> {
    let text = text.split(['?', '#']).next().unwrap_or(text);
    let endpoint = std::env::var("HF_ENDPOINT").unwrap_or_default();
    let endpoint = endpoint.trim_end_matches('/');
    let without_scheme = text.split_once("://").map_or(text, |(_, rest)| rest);
    let path = ["huggingface.co/", "www.huggingface.co/", "hf.co/"]
        .iter()
        .find_map(|host| {
            let (start, path) = without_scheme.split_at_checked(host.len())?;
            start.eq_ignore_ascii_case(host).then_some(path)
        })
        .or_else(|| {
            text.strip_prefix(endpoint)?
                .strip_prefix('/')
                .filter(|_| !endpoint.is_empty())
        });
    match path {
        None if text.contains("://") => Err(format!(
            "`{text}` is not on huggingface.co; for another hub, set HF_ENDPOINT"
        )),
        path => Ok(path),
    }
}

impl Reference {
    pub fn follows_a_branch(&self) -> bool {
        matches!(self, Self::Hub { revision, .. } if !revision.as_deref().is_some_and(is_commit))
    }

    /// Whether both name one repository, at whatever revisions, or one folder.
    pub fn is_same_model(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Hub { repo, .. }, Self::Hub { repo: other, .. }) => repo.is(other),
            (Self::Folder { path, .. }, Self::Folder { path: other, .. }) => {
                path.canonicalize().ok() == other.canonicalize().ok()
            }
            _ => false,
        }
    }

    /// The last part of the repository's name or of the folder's path.
    pub fn short_name(&self) -> String {
        match self {
            Self::Hub { repo, .. } => repo.name.clone(),
            Self::Folder { path, name } => path
                .file_name()
                .map_or_else(|| name.clone(), |last| last.to_string_lossy().into()),
        }
    }

    /// Reads a reference as it is typed on the command line. An existing folder wins.
    pub fn parse(text: &str) -> Result<Self, String> {
        let path = Path::new(text);
        if is_a_model(path) {
            return Ok(Self::Folder {
                path: path.to_owned(),
                name: text.to_owned(),
            });
        }
        if path.exists() {
            return Err(format!("{text} is a file; give the folder that holds it"));
        }
        if is_gguf(text) && !text.contains(':') {
            return Err(format!("no file {text}"));
        }
        match parse_hub(text) {
            Ok((repo, revision)) => Ok(Self::Hub { repo, revision }),
            Err(_) if text.starts_with(['.', '/', '~']) => Err(format!("no folder {text}")),
            Err(cause) if text.contains("://") => Err(cause),
            Err(cause) => Err(format!("{cause}, and there is no such folder")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_repository_and_revision() {
        for (text, revision) in [
            ("acme/model", None),
            ("acme/model@v1.0", Some("v1.0")),
            ("https://huggingface.co/acme/model/", None),
            ("hf.co/acme/model?library=x", None),
            ("HTTPS://HuggingFace.co/acme/model", None),
            ("hf://acme/model@dev", Some("dev")),
            ("https://hf.co/acme/model/commits/dev", Some("dev")),
            ("https://huggingface.co/acme/model/tree/dev", Some("dev")),
            ("https://hf.co/acme/model/blob/dev/config.json", Some("dev")),
            (
                "https://hf.co/acme/model/tree/refs%2Fpr%2F3",
                Some("refs/pr/3"),
            ),
        ] {
            let (repo, found) = parse_hub(text).unwrap();
            assert_eq!(repo.to_string(), "acme/model", "{text}");
            assert_eq!(found.as_deref(), revision, "{text}");
        }
    }

    #[test]
    fn what_is_not_a_whole_hub_repository_is_refused() {
        for text in [
            "model",
            "../model",
            "acme/model/sub",
            "acme/model@../../x",
            "acme/model@",
            "https://example.com/acme/model",
            "https://huggingface.co/acme/model/tree/main/sub",
            "https://huggingface.co/datasets/acme/model",
        ] {
            assert!(parse_hub(text).is_err(), "{text}");
        }
    }
}

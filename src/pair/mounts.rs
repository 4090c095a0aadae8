//! What the paths and buckets that a server is given really hold.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paths::relative_path;
use super::reference::{Reference, is_gguf, parse_hub};
use crate::error::Result;

/// Before nothing or an owner's name, it says that the folders there are named as on the hub.
const HUB: &str = "hf://";

/// For a path in a container or a bucket, the folder or the hub reference that it holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Mounts(BTreeMap<String, String>);

impl Mounts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    /// Why `to` can be no mount's other end, as it is seen from the working folder.
    pub fn fault(to: &str) -> Option<String> {
        let is_sound = Path::new(to).exists() || to.starts_with(HUB) || parse_hub(to).is_ok();
        (!is_sound).then(|| format!("`{to}` is neither a folder nor a hub reference"))
    }

    /// The longest mount that `path` lies in, and the rest of the path.
    fn holding<'a>(&'a self, path: &'a str) -> Option<(&'a String, &'a str)> {
        let inside = self.0.keys().filter_map(|from| {
            let rest = path.strip_prefix(from.trim_end_matches('/'))?;
            (rest.is_empty() || rest.starts_with('/')).then(|| (from, rest.trim_matches('/')))
        });
        inside.min_by_key(|(_, rest)| rest.len())
    }

    /// What `path` is, in words that `Reference::parse` reads.
    pub fn resolve(&self, path: &str) -> Option<String> {
        let (from, rest) = self.holding(path)?;
        let to = &self.0[from];
        // A GGUF is a model of its own, inside a repository that is mounted whole.
        if is_gguf(rest)
            && let Ok(Reference::Hub { repo, revision }) = Reference::parse(to)
        {
            let at = revision.map(|own| format!("@{own}")).unwrap_or_default();
            return Some(format!("{}:{rest}{at}", repo.whole()));
        }
        let separator = if rest.is_empty() || to.ends_with('/') {
            ""
        } else {
            "/"
        };
        Some(format!("{to}{separator}{rest}"))
    }

    /// Those that lead to something on this machine.
    pub fn folders(&self) -> impl Iterator<Item = (String, PathBuf)> {
        let all = self.0.iter().map(|(from, to)| (from.clone(), to.into()));
        all.filter(|(_, to): &(_, PathBuf)| to.exists())
    }

    /// Where both have a path, `other` wins.
    pub fn and(&self, other: &Self) -> Self {
        self.0.clone().into_iter().chain(other.0.clone()).collect()
    }

    /// Only those that explain one of `paths`.
    pub fn used_by(&self, paths: &[String]) -> Self {
        let used = paths.iter().filter_map(|path| self.holding(path));
        used.map(|(from, _)| (from.clone(), self.0[from].clone()))
            .collect()
    }

    /// Those of the pair file in `folder`, as they are seen from the working folder.
    pub fn read_in(&self, folder: &Path) -> Self {
        let seen = |(from, to): (&String, &String)| {
            let path = folder.join(to);
            if path.exists() || to.starts_with('.') {
                (from.clone(), path.display().to_string())
            } else {
                (from.clone(), to.clone())
            }
        };
        self.0.iter().map(seen).collect()
    }

    /// As a pair file in `folder` has them.
    pub fn written_in(&self, folder: &Path) -> Result<Self> {
        let mut written = self.clone();
        for (from, to) in self.folders() {
            written.0.insert(from, relative_path(&to, folder)?);
        }
        Ok(written)
    }
}

impl FromIterator<(String, String)> for Mounts {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(mounts: I) -> Self {
        Self(mounts.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_mount_explains_a_path_by_whole_folders() {
        let mounts = [
            ("/models/", "weights"),
            ("/models/chat", "acme/chat@v2"),
            ("s3://mirror", "hf://"),
        ];
        let mounts = Mounts::from_iter(mounts.map(|(from, to)| (from.into(), to.into())));
        for (path, expected) in [
            ("/models/chat/", Some("acme/chat@v2")),
            ("/models/chat-draft", Some("weights/chat-draft")),
            ("s3://mirror/acme/chat", Some("hf://acme/chat")),
            ("/models2/chat", None),
        ] {
            assert_eq!(mounts.resolve(path).as_deref(), expected, "{path}");
        }
    }
}

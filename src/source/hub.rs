//! Opens sources, with one connection pool for them all.

use std::path::Path;
use std::sync::Arc;

use super::client::Client;
use super::files::{Source, Store};
use super::repository::Repository;
use super::revision::Freshness;
use super::settings::Settings;
use super::{Origin, api, folder};
use crate::error::{Error, Result};
use crate::pair::{Reference, RepoId, is_gguf};

pub struct Hub {
    client: Arc<Client>,
    /// For the models of a pair.
    freshness: Freshness,
}

impl Hub {
    pub fn from_environment(offline: bool) -> Self {
        let mut settings = Settings::from_environment();
        settings.offline |= offline;
        Self::new(settings)
    }

    pub(super) fn new(settings: Settings) -> Self {
        Self {
            client: Arc::new(Client::new(settings)),
            freshness: Freshness::Current,
        }
    }

    /// The same hub, which is asked whether it still has each commit, however well that is cached.
    pub fn confirming(&self) -> Self {
        self.with(Freshness::Confirmed)
    }

    /// The same hub, which is asked for each listing again, lest a wrong one be recorded.
    pub fn for_recording(&self) -> Self {
        self.with(Freshness::Renewed)
    }

    fn with(&self, freshness: Freshness) -> Self {
        Self {
            client: Arc::clone(&self.client),
            freshness,
        }
    }

    /// The same cache, with no hub behind it.
    pub fn offline(&self) -> Self {
        Self::new(Settings::of_cache(self.client.settings.cache.clone()))
    }

    pub fn is_offline(&self) -> bool {
        self.client.settings.offline
    }

    /// Makes the next run ask again for the listings and the parts of files that this one has used.
    pub fn doubt_what_was_read(&self) {
        self.client.doubts.raise();
    }

    /// The commit that the default branch is at.
    pub fn tip(&self, repo: &RepoId) -> Result<String> {
        Ok(api::describe(&self.client, &repo.whole(), "main")?.commit)
    }

    pub fn open(&self, reference: &Reference) -> Result<Source> {
        match reference {
            Reference::Hub { repo, revision } => {
                let source = self.open_repo(repo, revision.as_deref())?;
                // Offline, a config may only seem to be absent.
                let has_only_gguf = source.gguf_parts().is_none()
                    && source.is_fully_listed()
                    && source.size("config.json").is_none();
                Ok(match has_only_gguf.then(|| source.choose_gguf(None)) {
                    Some(Ok(file)) => source.into_gguf(&file),
                    _ => source,
                })
            }
            Reference::Folder { path, name } => {
                let file = path.file_name().filter(|_| path.is_file());
                let folder = path.parent().filter(|_| file.is_some()).unwrap_or(path);
                let folder = if folder == Path::new("") {
                    Path::new(".")
                } else {
                    folder
                };
                let listing = folder::list(folder).map_err(|e| Error::disk("list", folder, e))?;
                let origin = Origin::Folder { path: name.clone() };
                let source = Source::new(origin, Store::Folder(folder.to_owned()), listing);
                Ok(match file {
                    Some(file) => source.into_gguf(&file.to_string_lossy()),
                    None => source,
                })
            }
        }
    }

    pub fn open_repo(&self, repo: &RepoId, revision: Option<&str>) -> Result<Source> {
        self.open_as(self.freshness, repo, revision)
    }

    /// For a repository that is only consulted: where its branch was, and what the hub refused,
    /// are taken from the cache for a day.
    pub fn open_remembered(&self, repo: &RepoId, revision: Option<&str>) -> Result<Source> {
        self.open_as(Freshness::Remembered, repo, revision)
    }

    fn open_as(
        &self,
        freshness: Freshness,
        repo: &RepoId,
        revision: Option<&str>,
    ) -> Result<Source> {
        let revision = revision.unwrap_or("main");
        let (repository, listing) =
            Repository::open(&self.client, &repo.whole(), revision, freshness)?;
        let origin = Origin::Hub {
            repo: repo.to_string(),
            commit: repository.commit.clone(),
        };
        let source = Source::new(origin, Store::Hub(repository.into()), listing);
        let Some(wanted) = &repo.gguf else {
            return Ok(source);
        };
        // Among some of the files, a quantisation may seem to be another file than it is.
        if !is_gguf(wanted) || source.size(wanted).is_none() {
            source.confirm_absent(wanted)?;
        }
        let file = source.choose_gguf(Some(wanted)).map_err(|files| {
            Error::input(format!("{} has no model `{wanted}`: {files}", repo.whole()))
                .help("name a quantisation or a whole file after the colon")
        })?;
        Ok(source.into_gguf(&file))
    }
}

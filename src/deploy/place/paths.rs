//! What a path leads to: a file that can be read, or a model.

use std::path::{Path, PathBuf};

use super::location::{Location, Root, below, is_absolute};
use super::model::{Download, Model};
use super::state::Place;
use super::view::View;
use crate::deploy::open;
use crate::deploy::text::Text;

/// How far above a script or a Dockerfile its working folder may be.
const FOLDERS_ABOVE: usize = 5;

impl Place {
    pub fn locate(&self, path: &str) -> Location {
        self.view.locate(path, &|file| self.disk.has(file))
    }

    /// A path that leads to the same file after any `cd`.
    pub fn absolute(&self, path: &str) -> Text {
        self.view.absolute(path).into()
    }

    pub fn pwd(&self) -> Text {
        self.absolute(".")
    }

    pub fn enter(&mut self, folder: Option<&Text>) {
        // Of a script that is given as text, its own folder is taken to be the working one.
        let is_followed = |folder: &&Text| self.view.is_deployed() || !open::is_open(folder);
        if let Some(folder) = folder.filter(is_followed) {
            self.view.folder = self.view.absolute(folder);
        }
    }

    /// Whether a file or a folder is there, if that is known.
    pub fn has(&self, path: &str) -> Option<bool> {
        let location = self.locate(path);
        let is_there = self.disk.has(&location);
        let is_known = location.root == Root::Here && !open::is_open(&location.path);
        (is_there || is_known).then_some(is_there)
    }

    /// The text of a small file, if it is sure to be the one that is read there.
    pub fn read(&self, file: &str) -> Option<Text> {
        let location = self.locate(file);
        match self.given(file) {
            Some(path) if !self.disk.is_written(&location) => self.disk.open(&path),
            _ => self.disk.read(&location),
        }
    }

    /// Where its volumes are, as the process sees them.
    pub fn mount_points(&self) -> impl Iterator<Item = &str> {
        self.view.mount_points()
    }

    /// Where `--mount` says that a path leads.
    fn given(&self, path: &str) -> Option<PathBuf> {
        self.names_of(path).iter().find_map(|name| {
            let folders = self.folders.iter();
            let behind = folders.filter_map(|(from, to)| Some((below(from, name)?, to)));
            let (rest, to) = behind.min_by_key(|(rest, _)| rest.len())?;
            Some(to.join(rest).components().collect())
        })
    }

    /// The path by which a script or a build finds a file. Both are often started from a folder
    /// above their own, so a relative path that leads nowhere is tried from there.
    pub fn nearby(&self, path: &str) -> String {
        let is_at_home = self.view.folder == View::deployed().folder && !is_absolute(path);
        let has_a_folder = path.trim_start_matches("./").contains('/');
        for above in (0..FOLDERS_ABOVE)
            .map(|count| "../".repeat(count))
            .filter(|_| is_at_home)
        {
            let is_the_root = self.has(&format!("{above}.git")) == Some(true);
            let moved = format!("{above}{path}");
            if (above.is_empty() || is_the_root || has_a_folder) && self.has(&moved) == Some(true) {
                return moved;
            } else if is_the_root {
                break;
            }
        }
        path.to_owned()
    }

    /// A script's path and its text.
    pub fn find(&self, path: &str) -> Option<(Text, Text)> {
        let path = self.nearby(path);
        Some((self.absolute(&path), self.read(&path)?))
    }

    /// The path from here to a model that the engine is given, which may also be a repository.
    pub fn outside(&self, path: &str) -> String {
        let mounted = self.view.mounted(path, &|file| self.disk.has(file));
        let location = mounted.clone().unwrap_or_else(|| Location {
            root: Root::Here,
            path: self.view.absolute(path),
        });
        match self.disk.path(&location) {
            Some(moved) if location.path.starts_with("~/") => moved.display().to_string(),
            Some(moved) if moved.exists() && moved != Path::new(path.trim_start_matches("./")) => {
                moved.display().to_string()
            }
            _ => mounted.map_or(path.to_owned(), |location| location.name()),
        }
    }

    /// The names by which `--mount` may know a path: the process's own, then the host's or the bucket's.
    pub fn names_of(&self, path: &str) -> Vec<String> {
        let names = [path, &self.view.absolute(path), &self.locate(path).name()];
        let mut names = Vec::from(names.map(open::spelled));
        names.dedup();
        names
    }

    /// What the path that an engine is given for a model holds.
    pub fn model(&self, path: &Text) -> Model {
        let location = self.locate(path);
        let is_a_name = !is_absolute(path) && !path.starts_with('.') && !path.contains("://");
        // A file of the repository may follow its name.
        let name = path.split(':').next().unwrap_or(path);
        if let Some(download) = self.disk.downloaded(&location) {
            download.map_or(Model::Unknown, Model::Download)
        } else if let Some(folder) = self.disk.path(&location).filter(|path| path.exists()) {
            Model::Folder(folder)
        } else if is_a_name && name.matches('/').count() <= 1 && !open::is_open(path) {
            Model::Named
        } else {
            let cached = Download::in_the_cache(path);
            let cached = cached.or_else(|| Download::in_the_cache(&location.name().into()));
            cached.map_or(Model::Unknown, Model::Download)
        }
    }
}

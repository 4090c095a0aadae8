//! What is known of a place.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::Disk;
use super::view::View;
use crate::deploy::files::Files;
use crate::deploy::software::Software;
use crate::deploy::text::Text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub environment: BTreeMap<String, Text>,
    /// The variables whose defaults were taken.
    pub defaults: BTreeSet<String>,
    /// Files that could not be opened, and programs and options that could give the server more.
    pub unread: BTreeSet<String>,
    /// The images and packages that hold a server. The last of each server counts.
    pub software: Vec<Software>,
    /// That of the innermost container, whatever it holds.
    pub image: Option<Text>,
    /// What the container or the script's branch is called, where that tells servers apart.
    pub name: Option<String>,
    /// A word of the outermost command, for a server whose own words are in another file.
    pub started_by: Option<Text>,
    /// Settings that were read, and that a later file took the place of.
    pub replaced: Vec<Text>,
    pub(super) view: View,
    pub(super) disk: Disk,
    /// From `--env`.
    pub(super) supplied: Arc<BTreeMap<String, Text>>,
    /// From `--mount`: a path or a bucket of the server's, and the folder here that it is.
    pub(super) folders: Arc<[(String, PathBuf)]>,
}

impl Place {
    /// Where a deployment file is. `variables` are those that it is started with.
    pub fn beside(file: &Path, files: &Files, variables: &BTreeMap<String, String>) -> Self {
        let variable = |(name, value): (&String, &String)| (name.clone(), value.as_str().into());
        let supplied = BTreeMap::from_iter(variables.iter().map(variable));
        Self {
            environment: supplied.clone(),
            supplied: Arc::new(supplied),
            view: View::deployed(),
            disk: Disk::beside(file, files),
            ..Self::default()
        }
    }

    pub fn with_folders(self, folders: &[(String, PathBuf)]) -> Self {
        let folders = folders.into();
        Self { folders, ..self }
    }

    /// The value that the user gave for a variable that the files leave open.
    pub fn supplied(&self, name: &str) -> Option<Text> {
        self.supplied.get(name).cloned()
    }
}

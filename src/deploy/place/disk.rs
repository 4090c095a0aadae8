//! What stands at each location: the repository's files, and what was written or downloaded since.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::location::{Location, Root, below, joined};
use super::model::Download;
use crate::deploy::files::Files;
use crate::deploy::text::Text;

/// Nothing stands for a value that is not known. Clones share it until one changes.
type Known<T> = Arc<BTreeMap<Location, Option<Arc<T>>>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Disk {
    /// The folder of the deployment file. A line that is given as text has none.
    beside: Option<String>,
    files: Files,
    written: Known<Text>,
    downloads: Known<Download>,
}

impl Disk {
    pub fn beside(file: &Path, files: &Files) -> Self {
        Self {
            beside: Some(file.parent().unwrap_or(file).display().to_string()),
            files: files.clone(),
            ..Self::default()
        }
    }

    /// The path that opens it, if it is on this machine.
    pub fn path(&self, location: &Location) -> Option<PathBuf> {
        let path = &location.path;
        (location.root == Root::Here).then(|| match (&self.beside, path.strip_prefix("~/")) {
            (Some(folder), _) => match joined(folder, path) {
                path if path.is_empty() => ".".into(),
                path => path.into(),
            },
            (None, Some(rest)) => std::env::home_dir().unwrap_or("~".into()).join(rest),
            (None, None) => path.into(),
        })
    }

    pub fn has(&self, location: &Location) -> bool {
        self.written.contains_key(location) || self.path(location).is_some_and(|path| path.exists())
    }

    pub fn is_written(&self, location: &Location) -> bool {
        self.written.contains_key(location)
    }

    pub fn read(&self, location: &Location) -> Option<Text> {
        match self.written.get(location) {
            Some(text) => text.as_deref().cloned(),
            None => self.open(&self.path(location)?),
        }
    }

    pub fn open(&self, path: &Path) -> Option<Text> {
        self.files.read(path).ok()
    }

    pub fn write(&mut self, location: Location, content: Option<&Text>) {
        Arc::make_mut(&mut self.written).insert(location, content.cloned().map(Arc::new));
    }

    /// A folder that two repositories were put in holds neither.
    pub fn download(&mut self, location: Location, download: Download) {
        let is_alone = self.downloads.get(&location).is_none_or(|earlier| {
            let earlier = earlier.as_ref();
            earlier.is_some_and(|earlier| earlier.repository == download.repository)
        });
        let download = is_alone.then(|| Arc::new(download));
        Arc::make_mut(&mut self.downloads).insert(location, download);
    }

    /// The inner `None` is a download that is not known.
    pub fn downloaded(&self, location: &Location) -> Option<Option<Download>> {
        let earlier = self.downloads.range(..=location).rev();
        let (rest, download) = earlier
            .take_while(|(folder, _)| folder.root == location.root)
            .find_map(|(folder, download)| {
                Some((below(&folder.path, &location.path)?, download))
            })?;
        Some(download.as_deref().map(|download| Download {
            within: joined(&download.within, rest),
            ..download.clone()
        }))
    }

    /// Takes in what another branch wrote and downloaded. What differs is no longer known.
    pub fn join(&mut self, other: &Self) {
        join(&mut self.written, &other.written);
        join(&mut self.downloads, &other.downloads);
    }
}

fn join<T: PartialEq>(own: &mut Known<T>, other: &Known<T>) {
    if Arc::ptr_eq(own, other) {
        return;
    }
    for (location, value) in other.iter() {
        let kept = Arc::make_mut(own).entry(location.clone());
        let kept = kept.or_insert_with(|| value.clone());
        kept.take_if(|kept| Some(&*kept) != value.as_ref());
    }
}

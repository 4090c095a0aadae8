//! The files of one machine or container: its working folder, and what is mounted or copied into it.

use std::sync::Arc;

use super::location::{Location, Root, below, is_absolute, joined};
use crate::deploy::open;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    /// How many containers and other machines lie between here and there.
    pub distance: usize,
    /// Empty if it is not known.
    pub folder: String,
    /// The files describe another machine, and only their relative paths lead to this one.
    is_deployed: bool,
    /// Each with its path inside.
    mounts: Vec<(String, Location)>,
    copies: Vec<(String, Location)>,
    /// Where a container was started.
    host: Option<Arc<View>>,
}

/// Stands for the deployment file's folder, whose path on the server is not known.
fn anchor() -> String {
    open::variable("PWD")
}

impl View {
    pub fn deployed() -> Self {
        Self {
            folder: anchor(),
            is_deployed: true,
            ..Self::default()
        }
    }

    pub fn is_deployed(&self) -> bool {
        self.is_deployed
    }

    pub fn of_another_machine(&self) -> Self {
        Self {
            distance: self.distance + 1,
            is_deployed: self.is_deployed,
            ..Self::default()
        }
    }

    pub fn of_a_container(&self) -> Self {
        Self {
            host: Some(Arc::new(self.clone())),
            ..self.of_another_machine()
        }
    }

    pub fn absolute(&self, path: &str) -> String {
        if is_absolute(path) {
            joined(path, "")
        } else {
            joined(&self.folder, path)
        }
    }

    pub fn mount(&mut self, source: Location, inside: &str) {
        self.mounts.push((self.absolute(inside), source));
    }

    pub fn mount_points(&self) -> impl Iterator<Item = &str> {
        self.mounts.iter().map(|(inside, _)| inside.as_str())
    }

    pub fn copy(&mut self, source: Location, inside: &str) {
        self.copies.push((self.absolute(inside), source));
    }

    /// A scheduler mounts its own folders, and starts no container that we see.
    pub fn on_the_host(&self, path: &str, exists: &impl Fn(&Location) -> bool) -> Location {
        match &self.host {
            Some(host) => host.locate(path, exists),
            None => self.unmounted(self.absolute(path)),
        }
    }

    pub fn locate(&self, path: &str, exists: &impl Fn(&Location) -> bool) -> Location {
        let mounted = self.mounted(path, exists);
        mounted.unwrap_or_else(|| self.unmounted(self.absolute(path)))
    }

    /// The deepest mount hides the rest. Copied folders merge, and the last copy of a file stays.
    pub fn mounted(&self, path: &str, exists: &impl Fn(&Location) -> bool) -> Option<Location> {
        let path = self.absolute(path);
        let through = |(inside, source): &(String, Location)| {
            Some((inside.len(), source.join(below(inside, &path)?)))
        };
        let mounts = self.mounts.iter().filter_map(through);
        let mut copies = self.copies.iter().rev().filter_map(through);
        let deepest = mounts.max_by_key(|(depth, _)| *depth);
        let (_, location) = deepest.or_else(|| copies.find(|(_, copy)| exists(copy)))?;
        Some(location)
    }

    fn unmounted(&self, path: String) -> Location {
        let here = match self.distance {
            0 if self.is_deployed => below(&anchor(), &path),
            0 => Some(path.as_str()),
            _ => None,
        };
        Location {
            root: here.map_or(Root::Machine(self.distance), |_| Root::Here),
            path: here.unwrap_or(&path).to_owned(),
        }
    }
}

//! Where a command runs: its variables, its files and what is installed there.

mod disk;
mod location;
mod model;
#[cfg(test)]
mod tests;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::disk::Disk;
pub(super) use self::location::Location;
use self::location::{Root, below, is_absolute};
pub use self::model::{Download, Model, Pin};
use self::view::View;
use super::files::Files;
use super::open;
use super::program::{Program, Servers};
use super::software::Software;
use super::text::Text;
use super::word::assignment;

/// Programs that may change a file that they are given.
const WRITERS: [&str; 8] = ["cp", "mv", "ln", "sed", "yq", "tee", "curl", "wget"];
/// How far above a script or a Dockerfile its working folder may be.
const FOLDERS_ABOVE: usize = 5;
/// The files that an engine or a shell is likely to read.
const SETTINGS: [&str; 4] = [".yaml", ".yml", ".env", ".sh"];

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
    view: View,
    disk: Disk,
    /// From `--env`.
    supplied: Arc<BTreeMap<String, Text>>,
    /// From `--mount`: a path or a bucket of the server's, and the folder here that it is.
    folders: Arc<[(String, PathBuf)]>,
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

    pub(super) fn with_folders(self, folders: &[(String, PathBuf)]) -> Self {
        let folders = folders.into();
        Self { folders, ..self }
    }

    /// The value that the user gave for a variable that the files leave open.
    pub(super) fn supplied(&self, name: &str) -> Option<Text> {
        self.supplied.get(name).cloned()
    }

    pub(super) fn locate(&self, path: &str) -> Location {
        self.view.locate(path, &|file| self.disk.has(file))
    }

    /// A path that leads to the same file after any `cd`.
    pub(super) fn absolute(&self, path: &str) -> Text {
        self.view.absolute(path).into()
    }

    pub(super) fn pwd(&self) -> Text {
        self.absolute(".")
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
        if let Some(download) = self.disk.downloaded(&location) {
            download.map_or(Model::Unknown, Model::Download)
        } else if let Some(folder) = self.disk.path(&location).filter(|path| path.exists()) {
            Model::Folder(folder)
        } else if is_a_name && path.matches('/').count() <= 1 && !open::is_open(path) {
            Model::Named
        } else {
            let cached = Download::in_the_cache(path);
            let cached = cached.or_else(|| Download::in_the_cache(&location.name().into()));
            cached.map_or(Model::Unknown, Model::Download)
        }
    }

    /// The text of a small file, if it is sure to be the one that is read there.
    pub fn read(&self, file: &str) -> Option<Text> {
        let location = self.locate(file);
        match self.given(file) {
            Some(path) if !self.disk.is_written(&location) => self.disk.open(&path),
            _ => self.disk.read(&location),
        }
    }

    /// The path by which a script or a build finds a file. Both are often started from a folder
    /// above their own, so a relative path that leads nowhere is tried from there.
    pub(super) fn nearby(&self, path: &str) -> String {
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
    pub(super) fn find(&self, path: &str) -> Option<(Text, Text)> {
        let path = self.nearby(path);
        Some((self.absolute(&path), self.read(&path)?))
    }

    /// This place, which `docker exec` has made, as a part of the container that is running.
    pub(super) fn inside(self, running: &Self) -> Self {
        let mut place = running.clone();
        if !self.view.folder.is_empty() {
            place.view.folder.clone_from(&self.view.folder);
        }
        place.environment.extend(self.environment);
        place.unread.extend(self.unread);
        place.defaults.extend(self.defaults);
        (place.disk, place.started_by) = (self.disk, self.started_by);
        place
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

    /// Whether a file or a folder is there, if that is known.
    pub(super) fn has(&self, path: &str) -> Option<bool> {
        let location = self.locate(path);
        let is_there = self.disk.has(&location);
        let is_known = location.root == Root::Here && !open::is_open(&location.path);
        (is_there || is_known).then_some(is_there)
    }

    pub(super) fn enter(&mut self, folder: Option<&Text>) {
        // Of a script that is given as text, its own folder is taken to be the working one.
        let is_followed = |folder: &&Text| self.view.is_deployed() || !open::is_open(folder);
        if let Some(folder) = folder.filter(is_followed) {
            self.view.folder = self.view.absolute(folder);
        }
    }

    /// Each file that a line writes multiplies the ways through it, so only settings are followed there.
    pub(super) fn write(&mut self, file: &str, content: Option<&Text>) {
        let is_followed = self.view.is_deployed() && content.is_some()
            || SETTINGS.iter().any(|end| file.ends_with(end));
        let location = self.locate(file);
        if (is_followed || self.disk.is_written(&location)) && !file.starts_with("/dev/") {
            self.disk.write(location, content);
        }
    }

    /// Puts a file in a volume.
    pub(super) fn put(&mut self, location: Location, content: &Text) {
        self.disk.write(location, Some(content));
    }

    /// Takes note of a repository that is put at `path`.
    pub(super) fn download(&mut self, path: &str, download: Download) {
        self.disk.download(self.locate(path), download);
    }

    /// Takes note of what a command installs, downloads or overwrites, and says whether it installs anything.
    pub(super) fn prepare(&mut self, servers: &Servers, words: &[Text]) -> bool {
        if words.iter().take(2).any(|word| WRITERS.contains(&&**word)) {
            words.iter().for_each(|word| self.write(word, None));
        }
        if self.view.is_deployed() {
            for (path, download) in Download::made_by(words) {
                self.download(&path, download);
            }
        }
        let is_a_server = |package: &Software| servers.installed_by(package).is_some();
        let installed = Vec::from_iter(Software::installed_by(words).filter(is_a_server));
        self.software.extend_from_slice(&installed);
        words.iter().take(5).any(|word| word == "install") || !installed.is_empty()
    }

    /// What a subshell has installed and written outlives it, as does what a container left in a volume.
    pub(super) fn keep_changes_of(&mut self, inner: &Self) {
        if inner.view.distance == self.view.distance {
            self.software.clone_from(&inner.software);
        }
        if inner.view.distance == self.view.distance || self.view.is_deployed() {
            self.disk.clone_from(&inner.disk);
        }
    }

    /// Where two branches of a script meet.
    pub(super) fn join(&mut self, other: &Self) {
        self.unread.extend(other.unread.iter().cloned());
        self.defaults.extend(other.defaults.iter().cloned());
        self.disk.join(&other.disk);
        if self.software != other.software {
            let is_in_both =
                |one: &&Software| self.software.contains(one) && other.software.contains(one);
            let all = self.software.iter().chain(&other.software);
            let unsure = Vec::from_iter(all.filter(|one| !is_in_both(one)).map(Software::unpinned));
            self.software.retain(|one| other.software.contains(one));
            self.software.extend(unsure);
            self.software.dedup();
        }
    }

    /// Goes to another machine, whose files are not these.
    pub(super) fn go_away(&mut self) {
        self.view = self.view.of_another_machine();
    }

    /// Goes into a container, which has none of the host's variables, files or packages.
    pub(super) fn enter_container(&mut self) {
        self.environment.clear();
        self.software.clear();
        self.image = None;
        self.view = self.view.of_a_container();
    }

    /// A container on this host. The user's values stand in for any that its image or a Secret gives.
    pub(super) fn of_a_container(&self) -> Self {
        let mut place = self.clone();
        place.enter_container();
        place.environment.clone_from(&self.supplied);
        place
    }

    /// Gives the server that the image holds.
    pub(super) fn use_image<'a>(
        &mut self,
        name: &Text,
        servers: &'a Servers,
    ) -> Option<&'a Program> {
        self.image = Some(name.clone());
        let image = Software::image(name)?;
        let program = servers.installed_by(&image)?;
        self.software.push(image);
        Some(program)
    }

    /// Shows a container a volume, or a file or folder that is already located.
    pub(super) fn attach(&mut self, source: Location, inside: &str) {
        self.view.mount(source, inside);
    }

    /// Shows a container a file or folder of its host's.
    pub(super) fn bind(&mut self, outside: &str, inside: &str) {
        let source = self.view.on_the_host(outside, &|file| self.disk.has(file));
        self.attach(source, inside);
    }

    /// Puts a file of the host's, or what a folder of the host's holds, into an image.
    pub(super) fn copy(&mut self, outside: &str, inside: &str) {
        let source = self.view.on_the_host(outside, &|file| self.disk.has(file));
        self.view.copy(source, inside);
    }

    /// Takes note of a container's option, if it shows the container a folder or enters one.
    pub(super) fn mount(&mut self, option: &str, value: &str) {
        let field = |names: &[&str]| {
            let mut fields = value.split(',').filter_map(|field| field.split_once('='));
            Some(fields.find(|(name, _)| names.contains(name))?.1)
        };
        let mounts = match option {
            "-v" | "--volume" | "--container-mounts" | "--bind" => {
                let mounts = value.split(',').map(|mount| mount.split(':'));
                Vec::from_iter(mounts.filter_map(|mut parts| parts.next().zip(parts.next())))
            }
            "--mount" => {
                let inside = field(&["target", "dst", "destination"]);
                Vec::from_iter(field(&["source", "src"]).zip(inside))
            }
            "--workdir" | "--container-workdir" => return self.enter(Some(&value.into())),
            // Slurm's `-w` names nodes.
            "-w" if is_absolute(value) => return self.enter(Some(&value.into())),
            _ => return,
        };
        for (outside, inside) in mounts {
            if self.view.is_deployed() && is_a_volume(outside) {
                self.attach(Location::volume(outside), inside);
            } else {
                self.bind(outside, inside);
            }
        }
    }

    /// A file of variables. Docker takes its values literally, where other programs take out quotes
    /// and comments, and expand variables.
    pub(super) fn pass_on_file(&mut self, file: &str, host: &Self, is_literal: bool) {
        let Some(text) = host.read(file) else {
            self.unread.insert(open::spelled(file));
            return;
        };
        let lines = text.lines().map(str::trim);
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let line = line.trim_start_matches("export ").trim_start();
            match assignment(line) {
                Some((name, _, value)) if !is_literal => {
                    let value = match value.trim_matches(['"', '\'']) {
                        value if value.contains(['$', '#', '\\', '`']) => {
                            let is_set = self.view.is_deployed();
                            if is_set { open::variable(name) } else { open::optional(name) }.into()
                        }
                        value => text.part(value),
                    };
                    self.environment.insert(name.to_owned(), value);
                }
                None if line.contains([' ', '=', ':']) => {
                    self.unread.insert(open::spelled(file));
                }
                _ => self.pass_on(&text.part(line), host),
            }
        }
    }

    /// `NAME=VALUE`, or a name alone for the host's value.
    pub(super) fn pass_on(&mut self, variable: &Text, host: &Self) {
        let (name, value) = match assignment(variable) {
            Some((name, _, value)) => (name, Some(variable.part(value))),
            None => (&**variable, host.environment.get(&**variable).cloned()),
        };
        let value = value.unwrap_or_else(|| open::optional(name).into());
        self.environment.insert(name.to_owned(), value);
    }
}

/// Docker takes a source that is no path for the name of a volume.
pub(super) fn is_a_volume(source: &str) -> bool {
    !is_absolute(source) && !source.starts_with('.') && !source.contains('/')
}

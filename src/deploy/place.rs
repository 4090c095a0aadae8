//! Where a command runs: its variables, its folders and what is installed there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::files::Files;
use super::open;
use super::program::Servers;
use super::software::Software;
use super::text::Text;
use super::word::assignment;

/// Programs that may change a file that they are given.
const WRITERS: [&str; 8] = ["cp", "mv", "ln", "sed", "yq", "tee", "curl", "wget"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub environment: BTreeMap<String, Text>,
    /// The variables whose defaults were taken.
    pub defaults: BTreeSet<String>,
    /// Files that could not be opened, and programs and options that could give the server more.
    pub unread: BTreeSet<String>,
    /// The images and packages that hold a server. The last of each server counts.
    pub software: Vec<Software>,
    /// Where `cd` led.
    folder: Option<String>,
    /// Folders that a container is shown: outside, then inside.
    mounts: Vec<(String, String)>,
    /// How many containers and other machines lie between here and there.
    distance: usize,
    /// Files that the script writes, with their text where that is known.
    written: BTreeMap<String, Option<Text>>,
    files: Files,
}

impl Place {
    /// Where a deployment file is. `variables` are those that it is started with.
    pub fn beside(file: &Path, files: &Files, variables: &BTreeMap<String, String>) -> Self {
        let variable = |(name, value): (&String, &String)| (name.clone(), value.as_str().into());
        Self {
            environment: variables.iter().map(variable).collect(),
            folder: file.parent().map(|folder| folder.display().to_string()),
            files: files.clone(),
            ..Self::default()
        }
    }

    fn mounted(&self, path: &str) -> Option<String> {
        let mapped = self.mounts.iter().filter_map(|(outside, inside)| {
            let rest = path.strip_prefix(inside.trim_end_matches('/'))?;
            (rest.is_empty() || rest.starts_with('/'))
                .then(|| (rest.len(), format!("{outside}{rest}")))
        });
        mapped.min().map(|(_, path)| path)
    }

    fn in_folder(&self, path: &str) -> String {
        let path = self.mounted(path).unwrap_or_else(|| path.to_owned());
        let path = match (path.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => Path::new(self.folder.as_deref().unwrap_or_default()).join(path),
        };
        path.display().to_string()
    }

    /// The path from here to a model that the engine is given, which may also be a repository.
    pub fn outside(&self, path: &str) -> String {
        match self.in_folder(path) {
            moved if Path::new(&moved).exists() || path.starts_with("~/") => moved,
            _ => self.mounted(path).unwrap_or_else(|| path.to_owned()),
        }
    }

    pub(super) fn enter(&mut self, folder: Option<&Text>) {
        // A script is given as text, so its own folder is taken to be the working one.
        if let Some(folder) = folder.filter(|folder| !open::is_open(folder)) {
            self.folder = Some(self.in_folder(folder));
        }
    }

    fn key(&self, file: &str) -> String {
        let path = self.in_folder(file);
        let parts = Path::new(&path)
            .components()
            .filter(|part| part.as_os_str() != ".");
        parts.collect::<std::path::PathBuf>().display().to_string()
    }

    /// Only files that an engine or a shell may read are followed.
    pub(super) fn write(&mut self, file: &str, content: Option<&Text>) {
        if [".yaml", ".yml", ".env", ".sh"]
            .iter()
            .any(|end| file.ends_with(end))
        {
            self.written.insert(self.key(file), content.cloned());
        }
    }

    /// The text of a small file, if it is sure to be the one that is read there.
    pub fn read(&self, file: &str) -> Option<Text> {
        let is_here = self.distance == 0 || self.mounted(file).is_some();
        let key = self.key(file);
        let on_disk = || is_here.then(|| self.files.read(Path::new(&key)).ok())?;
        self.written.get(&key).cloned().unwrap_or_else(on_disk)
    }

    /// Takes note of what a command installs or overwrites, and says whether it installs anything.
    pub(super) fn prepare(&mut self, servers: &Servers, words: &[Text]) -> bool {
        if words.iter().take(2).any(|word| WRITERS.contains(&&**word)) {
            words.iter().for_each(|word| self.write(word, None));
        }
        let is_a_server = |package: &Software| servers.installed_by(package).is_some();
        let installed = Vec::from_iter(Software::installed_by(words).filter(is_a_server));
        self.software.extend_from_slice(&installed);
        words.iter().take(5).any(|word| word == "install") || !installed.is_empty()
    }

    /// What a subshell has installed and written outlives it.
    pub(super) fn keep_changes_of(&mut self, inner: &Self) {
        if inner.distance == self.distance {
            self.software.clone_from(&inner.software);
            self.written.clone_from(&inner.written);
        }
    }

    /// Goes to another machine, whose files are not these.
    pub(super) fn go_away(&mut self) {
        self.distance += 1;
    }

    /// Goes into a container, which has none of the host's variables or packages.
    pub(super) fn enter_container(&mut self) {
        self.environment.clear();
        self.software.clear();
        self.go_away();
    }

    /// Takes note of a container's option, if it shows the container a folder.
    pub(super) fn mount(&mut self, option: &str, value: &str) {
        let field = |names: &[&str]| {
            let mut fields = value.split(',').filter_map(|field| field.split_once('='));
            fields
                .find(|(name, _)| names.contains(name))
                .map(|(_, path)| path.to_owned())
        };
        match option {
            "-v" | "--volume" | "--container-mounts" | "--bind" => {
                for mount in value.split(',') {
                    let mut parts = mount.split(':').map(str::to_owned);
                    self.mounts.extend(parts.next().zip(parts.next()));
                }
            }
            "--mount" => self.mounts.extend(field(&["source", "src"]).zip(field(&[
                "target",
                "dst",
                "destination",
            ]))),
            _ => {}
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
                            open::optional(name).into()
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

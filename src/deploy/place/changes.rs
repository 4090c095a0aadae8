//! What commands leave behind in a place: files, downloads and packages.

use super::location::Location;
use super::model::Download;
use super::state::Place;
use crate::deploy::program::Servers;
use crate::deploy::software::Software;
use crate::deploy::text::Text;

/// Programs that may change a file that they are given.
const WRITERS: [&str; 8] = ["cp", "mv", "ln", "sed", "yq", "tee", "curl", "wget"];
/// The files that an engine or a shell is likely to read.
const SETTINGS: [&str; 4] = [".yaml", ".yml", ".env", ".sh"];

impl Place {
    /// Each file that a line writes multiplies the ways through it, so only settings are followed there.
    pub fn write(&mut self, file: &str, content: Option<&Text>) {
        let is_followed = self.view.is_deployed() && content.is_some()
            || SETTINGS.iter().any(|end| file.ends_with(end));
        let location = self.locate(file);
        if (is_followed || self.disk.is_written(&location)) && !file.starts_with("/dev/") {
            self.disk.write(location, content);
        }
    }

    /// Puts a file in a volume.
    pub fn put(&mut self, location: Location, content: &Text) {
        self.disk.write(location, Some(content));
    }

    /// Takes note of a repository that is put at `path`.
    pub fn download(&mut self, path: &str, download: Download) {
        self.disk.download(self.locate(path), download);
    }

    /// Takes note of what a command installs, downloads or overwrites, and says whether it installs anything.
    pub fn prepare(&mut self, servers: &Servers, words: &[Text]) -> bool {
        if words.iter().take(2).any(|word| WRITERS.contains(&&**word)) {
            words.iter().for_each(|word| self.write(word, None));
        }
        for (path, download) in Download::made_by(words) {
            if self.view.is_deployed() || download.revision.is_some() {
                self.download(&path, download);
            }
        }
        let is_a_server = |package: &Software| servers.installed_by(package).is_some();
        let installed = Vec::from_iter(
            self.requirements(words)
                .into_iter()
                .chain(Software::installed_by(words))
                .filter(is_a_server),
        );
        self.software.extend_from_slice(&installed);
        words.iter().take(5).any(|word| word == "install") || !installed.is_empty()
    }

    /// The packages in the files of `pip install -r FILE`.
    fn requirements(&self, words: &[Text]) -> Vec<Software> {
        let installs = self.view.is_deployed() && words.iter().any(|word| word == "install");
        let is_a_file = |pair: &&[Text]| installs && ["-r", "--requirement"].contains(&&*pair[0]);
        let files = words
            .windows(2)
            .filter(is_a_file)
            .filter_map(|pair| self.find(&pair[1]));
        let mut packages = Vec::new();
        for (_, text) in files {
            let lines = text
                .lines()
                .filter_map(|line| line.split(['#', ';', '\\']).next());
            packages.extend(lines.filter_map(|line| Software::package(&text.part(line.trim()))));
        }
        packages
    }

    /// What a subshell has installed and written outlives it, as does what a container left in a volume.
    pub fn keep_changes_of(&mut self, inner: &Self) {
        if inner.view.distance == self.view.distance {
            self.software.clone_from(&inner.software);
        }
        if inner.view.distance == self.view.distance || self.view.is_deployed() {
            self.disk.clone_from(&inner.disk);
        }
    }

    /// Where two branches of a script meet.
    pub fn join(&mut self, other: &Self) {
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
}

//! Finds the pairs under `pairs/`, and whatever there looks like a pair and cannot be judged.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::spare::{holds_records, is_kept_folder};
use crate::error::{Error, Result};
use crate::pair::{FILE_NAME, PAIRS_FOLDER, PairFile, folder_of};
use crate::support::limits::{FOLDER_ENTRIES, PAIR_FILE_BYTES};
use crate::support::{atomic, bounded, progress, text};

const A_FOLDER_EACH: &str = "each pair has a folder of its own, with its pair.toml and its \
    records; rename or move this file, or take it out of pairs/";

/// Matches the text and does not parse it, since a stray file may also be broken.
static NAMES_A_TARGET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\s*(\[\s*target\s*\]|target\s*(\.|=\s*\{))")
        .expect("the pattern is a constant")
});

#[derive(Default)]
struct Search {
    pairs: Vec<PathBuf>,
    strays: Vec<(PathBuf, Error)>,
    /// Folders and links that hold nothing like a pair.
    others: Vec<PathBuf>,
    /// The real paths of the folders that led here, which is how a loop of links shows.
    above: Vec<PathBuf>,
    entries: usize,
}

/// Every pair under `pairs/`, by name. Finding none is an error, lest an empty gate pass.
pub fn discover() -> Result<Vec<PathBuf>> {
    let Search { pairs, strays, .. } = Search::here();
    match (pairs.is_empty(), strays.into_iter().next()) {
        (false, _) => Ok(pairs),
        (true, Some((_, error))) => Err(error),
        (true, None) => Err(Error::input(format!("no pair under {PAIRS_FOLDER}/")).help(
            "run this in the folder that holds pairs/, name a pair's folder, or make one with \
             `draftlock init`",
        )),
    }
}

impl PairFile {
    /// What may be a pair that `discover` does not give. Folders that hold nothing like one are logged.
    pub fn strays() -> Vec<(PathBuf, Error)> {
        let Search { strays, others, .. } = Search::here();
        for path in others {
            progress::log(&text::printable(&format!(
                "{} holds no pair",
                path.display()
            )));
        }
        strays
    }

    /// Fails if a record of `file` would go into the history of another pair file.
    pub fn require_own_history(file: &Path) -> Result<()> {
        let folder = folder_of(file);
        let real = atomic::resolved(file);
        let is_other = |path: &PathBuf| atomic::resolved(path) != real;
        if !is_other(&folder.join(FILE_NAME)) {
            return Ok(());
        }
        let beside = fs::read_dir(&folder).into_iter().flatten().flatten();
        let mut others = beside.map(|entry| entry.path()).filter(is_other);
        match others.find(|path| path.ends_with(FILE_NAME) || is_like_a_pair_file(path)) {
            None => Ok(()),
            Some(other) => {
                let file = file.display();
                let other = other.display();
                Err(
                    Error::input(format!("{file} would share its history with {other}"))
                        .help(A_FOLDER_EACH),
                )
            }
        }
    }
}

fn is_like_a_pair_file(path: &Path) -> bool {
    let is_toml = path
        .extension()
        .is_some_and(|e| e.eq_ignore_ascii_case("toml"));
    is_toml && names_a_target(path)
}

/// Or may do so, since it cannot be read.
fn names_a_target(path: &Path) -> bool {
    let text = || text::decode(&bounded::read(path, PAIR_FILE_BYTES).ok()?).ok();
    path.is_file() && text().is_none_or(|text| NAMES_A_TARGET.is_match(&text))
}

impl Search {
    fn here() -> Self {
        let mut search = Self::default();
        let top = Path::new(PAIRS_FOLDER);
        if Path::new(FILE_NAME).exists() {
            search.pairs.push(".".into());
        }
        if top.symlink_metadata().is_ok() {
            search.visit(top, false);
        }
        // A pair file may be a link to a file of another name.
        let files = search.pairs.iter().map(|pair| pair.join(FILE_NAME));
        let judged: Vec<PathBuf> = files.map(|file| atomic::resolved(&file)).collect();
        search
            .strays
            .retain(|(path, _)| !judged.contains(&atomic::resolved(path)));
        search
    }

    fn visit(&mut self, folder: &Path, is_in_a_pair: bool) {
        let real = atomic::resolved(folder);
        if self.above.contains(&real) {
            return;
        }
        let paths = match self.list(folder) {
            Ok(paths) => paths,
            Err(error) => return self.strays.push((folder.to_owned(), error)),
        };
        let is_a_pair = paths.iter().any(|path| path.ends_with(FILE_NAME)) || holds_records(folder);
        self.pairs.extend(is_a_pair.then(|| folder.to_owned()));
        let is_in_a_pair = is_in_a_pair || is_a_pair;
        self.above.push(real);
        for path in paths {
            let name = path.file_name().unwrap_or_default().display().to_string();
            if !path.is_dir() {
                self.look_at_file(path, &name, is_a_pair, is_in_a_pair);
            } else if name != ".git"
                && !is_kept_folder(&path)
                && FOLDER_ENTRIES.allows(self.entries)
            {
                let found = |search: &Self| search.pairs.len() + search.strays.len();
                let before = found(self);
                let others = self.others.len();
                self.visit(&path, is_in_a_pair);
                if found(self) == before && !is_in_a_pair && !name.starts_with('.') {
                    self.others.truncate(others);
                    self.others.push(path);
                }
            }
        }
        self.above.pop();
    }

    fn look_at_file(&mut self, path: PathBuf, name: &str, is_beside_one: bool, is_in_a_pair: bool) {
        let lower = name.to_lowercase();
        let mut parts = lower.split('.').map(str::trim);
        // Beside a pair file, such a name is that of a backup.
        let is_misnamed = !is_beside_one
            && parts.next() == Some("pair")
            && (parts.any(|part| ["toml", "yaml", "yml"].contains(&part)) || names_a_target(&path));
        let error = match fs::read_link(&path) {
            // Editors and macOS leave hidden files and links.
            _ if name == FILE_NAME || name.starts_with('.') => return,
            Ok(_) if !path.exists() && is_in_a_pair => return self.others.push(path),
            Ok(to) if !path.exists() => Error::unreadable(
                &path,
                format!("it is a link to {}, which is not there", to.display()),
            )
            .help("check out what it leads to, or remove the link"),
            _ if is_misnamed || is_like_a_pair_file(&path) => {
                let message = format!(
                    "{} looks like a pair file, but only one called {FILE_NAME} is judged",
                    path.display()
                );
                Error::input(message).help(A_FOLDER_EACH)
            }
            _ => return,
        };
        self.strays.push((path, error));
    }

    fn list(&mut self, folder: &Path) -> Result<Vec<PathBuf>> {
        let unreadable = |cause| Error::unreadable(folder, cause);
        let mut paths = Vec::new();
        for entry in fs::read_dir(folder).map_err(unreadable)? {
            self.entries += 1;
            FOLDER_ENTRIES.check(self.entries).map_err(|cause| {
                Error::unreadable(Path::new(PAIRS_FOLDER), cause).help("name the pairs to judge")
            })?;
            paths.push(entry.map_err(unreadable)?.path());
        }
        paths.sort();
        Ok(paths)
    }
}

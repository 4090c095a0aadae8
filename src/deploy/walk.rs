//! The files of a folder that are to be looked at.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{DirEntry, WalkBuilder};

use crate::error::{Error, Result};
use crate::pair;
use crate::support::limits::SCANNED_FILES;

/// What is installed or kept there is not the repository's own.
const OTHERS_FOLDERS: [&str; 4] = [".git", "node_modules", "site-packages", "dist-packages"];
/// Prose, logs, data and weights.
const INERT: &str = "md mdx markdown rst adoc txt tex html htm pdf svg log out err csv tsv jsonl \
    patch diff lock sarif safetensors gguf bin pt pth npy parquet png jpg gz zip";

#[derive(Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    /// The folders that could not be listed, with the cause.
    pub failures: Vec<(PathBuf, String)>,
}

pub fn list(root: &Path, excluded: &[String], depth: Option<usize>) -> Result<Listing> {
    let real_root = root.canonicalize();
    let real_root = real_root.map_err(|cause| Error::unreadable(root, cause))?;
    let exclusions = exclusions(excluded)?;
    let own_root = root.to_owned();
    let is_wanted = move |entry: &DirEntry| {
        let is_a_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        // A pattern may begin at the folder that is scanned, or at the working one.
        let inside = entry.path().strip_prefix(&own_root).unwrap_or(entry.path());
        let is_excluded = |path| exclusions.matched(path, is_a_folder).is_ignore();
        !is_excluded(inside) && !is_excluded(entry.path()) && !is_beside_the_point(entry)
    };
    // Only what every clone has counts, so that a laptop and a CI runner see the same files.
    let entries = WalkBuilder::new(root)
        .max_depth(depth)
        .standard_filters(false)
        .git_ignore(true)
        .require_git(is_in_git(&real_root))
        .parents(is_in_git(&real_root))
        .filter_entry(is_wanted)
        .build();
    let mut listing = Listing::default();
    for entry in entries {
        match entry {
            Ok(entry) if is_a_file(&entry, &real_root) => listing.files.push(entry.into_path()),
            Ok(_) => {}
            Err(ignore::Error::WithPath { path, err }) => {
                listing.failures.push((path, err.to_string()));
            }
            Err(cause) => listing.failures.push((root.into(), cause.to_string())),
        }
        let count = SCANNED_FILES.check(listing.files.len());
        count.map_err(|cause| Error::unreadable(root, cause))?;
    }
    Ok(listing)
}

fn exclusions(globs: &[String]) -> Result<Gitignore> {
    let fault = |cause: ignore::Error| Error::input(format!("--exclude: {cause}"));
    let mut builder = GitignoreBuilder::new(".");
    for glob in globs {
        let line = glob.strip_prefix('.').filter(|rest| rest.starts_with('/'));
        builder
            .add_line(None, line.unwrap_or(glob))
            .map_err(fault)?;
    }
    builder.build().map_err(fault)
}

fn is_in_git(folder: &Path) -> bool {
    folder.ancestors().any(|above| above.join(".git").exists())
}

/// A pair's own files hold the flags of a server, and start none.
fn is_beside_the_point(entry: &DirEntry) -> bool {
    let (path, name) = (entry.path(), entry.file_name());
    if entry.file_type().is_some_and(|kind| kind.is_dir()) {
        let of_a_pair = [pair::RECORDS_FOLDER, pair::RESTORED_FOLDER];
        return OTHERS_FOLDERS.iter().any(|other| name == *other)
            || of_a_pair.iter().any(|own| name == *own)
                && path.with_file_name(pair::FILE_NAME).exists();
    }
    let is_inert = |own: &OsStr| INERT.split(' ').any(|inert| own == inert);
    // An example stands for its file where that is not committed. One of `.env` has no settings of its own.
    let is_superseded = |real: PathBuf| real.extension().is_none_or(is_inert) || real.exists();
    name == pair::FILE_NAME
        || path.extension().is_some_and(is_inert)
        || exemplified(path).is_some_and(is_superseded)
}

/// The file of which `path` is an example, as `config.yaml.sample` is of `config.yaml`.
pub fn exemplified(path: &Path) -> Option<PathBuf> {
    let extension = path.extension()?;
    (extension == "example" || extension == "sample").then(|| path.with_extension(""))
}

/// A link into the folder is left out, since its file comes by its own name.
fn is_a_file(entry: &DirEntry, real_root: &Path) -> bool {
    if entry.path_is_symlink() {
        let real = entry.path().canonicalize();
        real.is_ok_and(|real| real.is_file() && !real.starts_with(real_root))
    } else {
        entry.file_type().is_some_and(|kind| kind.is_file())
    }
}

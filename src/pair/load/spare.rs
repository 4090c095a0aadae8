//! The places where no report, export or other output may be written.

use std::fs;
use std::path::Path;

use crate::error::{Error, Result};
use crate::pair::{FILE_NAME, RECORDS_FOLDER, RESTORED_FOLDER, folder_of};
use crate::support::atomic;

const HEAD: &str = "head";
const WEIGHT_EXTENSIONS: [&str; 4] = ["safetensors", "bin", "pt", "gguf"];

/// Fails if a file at `path` would be over or among a pair's own files, or a model's.
pub fn require_spare(path: &Path) -> Result<()> {
    if atomic::is_a_stream(path) {
        return Ok(());
    }
    // A snapshot's file is a link out of its folder, and a pair's folders may be links too.
    let real = atomic::resolved(path);
    let named = atomic::resolved(&folder_of(path)).join(path.file_name().unwrap_or_default());
    let is_a_pairs = |path: &Path| {
        path.ends_with(FILE_NAME)
            || (is_beside_a_pair_file(path)
                && [HEAD, ".gitattributes"].iter().any(|n| path.ends_with(n)))
            || path.ancestors().any(is_kept_folder)
    };
    let climbs = path.iter().any(|part| part == "..");
    let mut folders = real.ancestors().skip(1).chain(named.ancestors().skip(1));
    let message = if is_a_pairs(&real) || is_a_pairs(&named) || (!climbs && is_a_pairs(path)) {
        format!(
            "{} belongs to a pair, and nothing else is written there",
            path.display()
        )
    } else if let Some(model) = folders.find(|folder| holds_a_model(folder)) {
        let path = path.display();
        let model = model.display();
        format!("{path} would be among the files of the model in {model}")
    } else {
        return Ok(());
    };
    Err(Error::input(message).help("name a file in another folder"))
}

/// Whether it is one of the folders that draftlock keeps inside a pair's.
pub(super) fn is_kept_folder(path: &Path) -> bool {
    [RECORDS_FOLDER, "artifacts", RESTORED_FOLDER]
        .iter()
        .any(|name| path.ends_with(name))
        && is_beside_a_pair_file(path)
        && !path.join(FILE_NAME).exists()
}

/// Whether the folder has a history, or a part of one.
pub(super) fn holds_records(folder: &Path) -> bool {
    let is_a_record = |path: &Path| {
        let name = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".json"));
        name.is_some_and(|number| number.parse::<usize>().is_ok())
    };
    holds(&folder.join(RECORDS_FOLDER), is_a_record) || folder.join(HEAD).is_file()
}

/// Or where one was, beside a history.
fn is_beside_a_pair_file(path: &Path) -> bool {
    let folder = folder_of(path);
    folder.join(FILE_NAME).exists() || holds_records(&folder)
}

fn holds_a_model(folder: &Path) -> bool {
    let is_weights = |path: &Path| {
        path.extension()
            .is_some_and(|own| WEIGHT_EXTENSIONS.iter().any(|e| own == *e))
    };
    let is_a_cached_repository = folder.join("snapshots").is_dir()
        && folder
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with("models--"));
    is_a_cached_repository || (folder.join("config.json").is_file() && holds(folder, is_weights))
}

fn holds(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| is_wanted(&entry.path()))
}

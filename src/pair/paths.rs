//! Where a pair's files lie.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

pub const PAIRS_FOLDER: &str = "pairs";
pub const RECORDS_FOLDER: &str = "records";
pub const RESTORED_FOLDER: &str = "restored";
pub const FILE_NAME: &str = "pair.toml";

/// The way from the folder `from` to `path`, with forward slashes. Both must exist.
pub fn relative_path(path: &Path, from: &Path) -> Result<String> {
    let real = |path: &Path| {
        path.canonicalize()
            .map_err(|cause| Error::unreadable(path, cause))
    };
    let relative = pathdiff::diff_paths(real(path)?, real(from)?).unwrap_or_default();
    let parts: Vec<_> = relative.iter().map(|part| part.to_string_lossy()).collect();
    Ok(match parts.join("/") {
        same if same.is_empty() => ".".to_owned(),
        relative => relative,
    })
}

pub fn folder_of(file: &Path) -> PathBuf {
    let parent = file.parent().filter(|path| !path.as_os_str().is_empty());
    parent.unwrap_or(Path::new(".")).to_owned()
}

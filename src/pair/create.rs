//! Writes a new pair file.

use std::path::{Path, PathBuf};

use super::{FILE_NAME, PAIRS_FOLDER, PairFile};
use crate::error::{Error, Result};
use crate::support::atomic;
use crate::support::limits::PAIR_FILE_BYTES;

/// The folder for a pair called `name`.
pub fn folder_for(name: &str) -> Result<PathBuf> {
    let is_unfit = |c: char| c.is_control() || "/\\".contains(c);
    if name.trim().is_empty() || name.starts_with('.') || name.contains(is_unfit) {
        let help = format!("the name is that of one folder under {PAIRS_FOLDER}/, such as `chat`");
        return Err(Error::input(format!("`{name}` cannot be a pair's name")).help(help));
    }
    Ok(Path::new(PAIRS_FOLDER).join(name))
}

/// As `folder_for`, where there must be no pair file yet.
pub fn new_folder(name: &str) -> Result<PathBuf> {
    let folder = folder_for(name)?;
    let file = folder.join(FILE_NAME);
    if file.exists() {
        let message = format!("{} already exists", file.display());
        return Err(Error::input(message).help("edit or delete it, or choose another name"));
    }
    Ok(folder)
}

impl PairFile {
    pub fn create_in(&self, folder: &Path) -> Result<PathBuf> {
        let path = folder.join(FILE_NAME);
        let text = toml::to_string(self).map_err(|cause| Error::disk("write", &path, cause))?;
        PAIR_FILE_BYTES.check(text.len()).map_err(|cause| {
            Error::input(format!("{} was not written: {cause}", path.display()))
        })?;
        atomic::create(&path, text.as_bytes()).map_err(|e| Error::disk("write", &path, e))?;
        Ok(path)
    }
}

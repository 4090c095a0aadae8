//! The folder that `fix` fills. Unless it is finished, it is left as it was found.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::pair::{FILE_NAME, Pair, PairFile, Reference};
use crate::support::atomic;
use crate::support::interrupt::{self, Guard};

/// The copy has a folder of its own, since `lock` puts records beside the pair file.
pub const DRAFT_FOLDER: &str = "draft";

pub struct Output {
    folder: PathBuf,
    /// Present while the folder is there only for this run.
    made: Option<Guard>,
    /// Present while it has a draft and no pair file.
    draft: Option<Guard>,
}

pub fn require_free(folder: &Path, pair: &Pair) -> Result<()> {
    let refusal = |why: &str| {
        let message = format!("--output: {} {why}", folder.display());
        Err(Error::input(message).help("name a new or empty folder, outside both models"))
    };
    let real = atomic::resolved(folder);
    for (side, model) in [
        ("draft", pair.draft.as_ref()),
        ("target", Some(&pair.target)),
    ] {
        if matches!(model, Some(Reference::Folder { path, .. }) if real.starts_with(atomic::resolved(path)))
        {
            return refusal(&format!(
                "is in the {side}'s own folder, which is never written to"
            ));
        }
    }
    match fs::read_dir(&real).map(|mut entries| entries.next()) {
        Ok(None) => Ok(()),
        Ok(Some(_)) => refusal("already holds files"),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Err(cause) if cause.kind() == ErrorKind::NotADirectory => {
            refusal("is a file, or lies under one")
        }
        Err(cause) => Err(Error::disk("read", folder, cause)),
    }
}

impl Output {
    pub fn create(folder: &Path) -> Result<Self> {
        let real = atomic::resolved(folder);
        let make = || fs::create_dir_all(&real).map(|()| &real);
        let made = (!real.exists())
            .then(|| interrupt::guarded(make))
            .transpose();
        let made = made.map_err(|cause| Error::disk("create", folder, cause))?;
        Ok(Self {
            folder: folder.to_owned(),
            made: made.map(|(_, guard)| guard),
            draft: None,
        })
    }

    pub fn pair_file(&self) -> PathBuf {
        self.folder.join(FILE_NAME)
    }

    /// `fill` writes a whole draft, which then takes the place of the one before.
    pub fn put_draft(&mut self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let path = self.folder.join(DRAFT_FOLDER);
        let failed = |cause| Error::disk("write", &path, cause);
        let stage = || {
            tempfile::Builder::new()
                .prefix(atomic::PARTIAL)
                .tempdir_in(&self.folder)
        };
        let (staged, _guard) = interrupt::guarded(stage).map_err(failed)?;
        fill(staged.path())?;
        if self.draft.is_some() {
            fs::remove_dir_all(&path).map_err(failed)?;
            self.draft = None;
        }
        let put = || atomic::rename(staged.path(), &path).map(|()| &path);
        self.draft = Some(interrupt::guarded(put).map_err(failed)?.1);
        Ok(())
    }

    /// Writes the pair file, and gives its path.
    pub fn finish(mut self, intent: &PairFile) -> Result<PathBuf> {
        let path = intent.create_in(&self.folder)?;
        (self.made, self.draft) = (None, None);
        Ok(path)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.draft.is_some() {
            let _ = fs::remove_dir_all(self.folder.join(DRAFT_FOLDER));
        }
        if self.made.is_some() {
            let _ = fs::remove_dir(&self.folder);
        }
    }
}

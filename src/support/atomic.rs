//! File writes that leave either the whole file or nothing.

use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use tempfile::NamedTempFile;

use super::interrupt::{self, Guard};

/// What a write that was cut short leaves behind has a name that begins so.
pub const PARTIAL: &str = ".partial-";

/// Writes `path`, replacing what is there.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(path, |file| file.write_all(bytes))
}

/// For a path that the user names. A link is followed, and a pipe or a device is written to.
pub fn output(path: &Path, fill: impl FnOnce(&mut fs::File) -> io::Result<()>) -> io::Result<()> {
    if is_a_stream(path) {
        fill(&mut fs::File::options().append(true).open(path)?)
    } else {
        replace_with(&resolved(path), fill)
    }
}

/// Whether there is something at `path` that cannot be replaced. /dev/stdout may lead to a file.
pub fn is_a_stream(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    descriptors.iter().any(|name| path.starts_with(name))
        || fs::metadata(path).is_ok_and(|found| !found.is_file())
}

/// Where a write to `path` would land: absolute and with no links, though it need not exist.
pub fn resolved(path: &Path) -> PathBuf {
    /// As Linux has it.
    const MOST_LINKS: usize = 40;
    fn follow(mut place: PathBuf, path: &Path, links: &mut usize) -> PathBuf {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(place.pop()),
                part => place.push(part),
            }
            if let Some(to) = fs::read_link(&place).ok().filter(|_| *links < MOST_LINKS) {
                *links += 1;
                place.pop();
                place = follow(place, &to, links);
            }
        }
        place
    }
    follow(std::env::current_dir().unwrap_or_default(), path, &mut 0)
}

fn replace_with(path: &Path, fill: impl FnOnce(&mut fs::File) -> io::Result<()>) -> io::Result<()> {
    let (file, _guard) = stage(path, fill)?;
    file.persist(path)?;
    sync_folder(path)
}

/// As `replace`, with the permissions of `model`, which may be private.
pub fn replace_like(path: &Path, bytes: &[u8], model: &Path) -> io::Result<()> {
    Staged::like(path, bytes, model)?.persist()
}

/// A whole file that has yet to take the place of another.
pub struct Staged {
    file: NamedTempFile,
    path: PathBuf,
    _guard: Guard,
}

impl Staged {
    /// With the permissions of `model`, and its owner if the system allows that.
    pub fn like(path: &Path, bytes: &[u8], model: &Path) -> io::Result<Self> {
        let (file, _guard) = stage(path, |file| {
            if let Ok(metadata) = fs::metadata(model) {
                #[cfg(unix)]
                {
                    use std::os::unix::fs::{MetadataExt, fchown};
                    let _ = fchown(&*file, Some(metadata.uid()), Some(metadata.gid()));
                }
                file.set_permissions(metadata.permissions())?;
            }
            file.write_all(bytes)
        })?;
        let path = path.to_owned();
        Ok(Self { file, path, _guard })
    }

    pub fn persist(self) -> io::Result<()> {
        self.file.persist(&self.path)?;
        sync_folder(&self.path)
    }
}

/// Writes `path`, or fails with `AlreadyExists` and leaves what is there alone.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (file, _guard) = stage(path, |file| file.write_all(bytes))?;
    file.persist_noclobber(path)?;
    sync_folder(path)
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(folder_of(to))?;
    fs::rename(from, to)?;
    sync_folder(to)
}

fn stage(
    path: &Path,
    fill: impl FnOnce(&mut fs::File) -> io::Result<()>,
) -> io::Result<(NamedTempFile, Guard)> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    // `make_in` keeps the umask's permissions; a plain temporary file would be private.
    let (mut file, guard) = interrupt::guarded(|| {
        tempfile::Builder::new()
            .prefix(PARTIAL)
            .make_in(folder, |path| fs::File::create_new(path))
    })?;
    fill(file.as_file_mut())?;
    file.as_file().sync_all()?;
    Ok((file, guard))
}

fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) {
        fs::File::open(folder_of(path))?.sync_all()?;
    }
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

//! Ctrl-C: what is half written is removed, and the process then ends by that signal.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

static PARTIAL: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// While this lives, an interruption removes a file or folder.
pub struct Guard(PathBuf);

/// The path is noted in the same step in which `make` creates it.
pub fn guarded<T: AsRef<Path>>(make: impl FnOnce() -> io::Result<T>) -> io::Result<(T, Guard)> {
    let mut paths = partial();
    let made = make()?;
    let path = made.as_ref().to_owned();
    paths.push(path.clone());
    Ok((made, Guard(path)))
}

impl Drop for Guard {
    fn drop(&mut self) {
        partial().retain(|path| *path != self.0);
    }
}

fn partial() -> MutexGuard<'static, Vec<PathBuf>> {
    PARTIAL.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(not(unix))]
pub fn watch() {}

#[cfg(unix)]
pub fn watch() {
    use signal_hook::consts::{SIGINT, SIGTERM};
    use signal_hook::iterator::Signals;

    let (ready, wait) = std::sync::mpsc::channel::<()>();
    // The thread takes the signals itself, so that if it cannot start they still end the process.
    let _ = std::thread::Builder::new().spawn(move || {
        let signals = Signals::new([SIGINT, SIGTERM]);
        drop(ready);
        let Some(signal) = signals.ok().and_then(|mut all| all.forever().next()) else {
            return;
        };
        // Held to the end: a writer whose file has gone stops at its guard, and reports nothing.
        let paths = partial();
        for path in paths.iter() {
            // A folder may get one more file while it is being emptied.
            let _ = fs::remove_file(path)
                .or_else(|_| fs::remove_dir_all(path))
                .or_else(|_| fs::remove_dir_all(path));
        }
        super::progress::clear();
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
    let _ = wait.recv();
}

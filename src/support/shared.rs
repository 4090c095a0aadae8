//! Test material that is other people's, and so is no part of this repository.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Where `name` lies. Without it the test is skipped, unless `DRAFTLOCK_SHARED` promised it.
pub fn find(name: &str) -> Option<PathBuf> {
    if let Some(folder) = std::env::var_os("DRAFTLOCK_SHARED") {
        let path = Path::new(&folder).join(name);
        assert!(
            path.exists(),
            "DRAFTLOCK_SHARED is set, and there is no {}",
            path.display()
        );
        return Some(path);
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../shared")
        .join(name);
    if path.exists() {
        return Some(path);
    }
    say_skipped(&format!("there is no {}", path.display()));
    None
}

pub fn say_skipped(reason: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // The harness would swallow what `eprintln!` writes.
    let notice = format!("SKIPPED {test}: {reason}\n");
    io::stderr().write_all(notice.as_bytes()).unwrap();
}

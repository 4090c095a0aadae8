//! How much room there is on disk.

use std::path::Path;

/// Whether files of these sizes can be added in `folder`, which need not exist yet. Where that
/// cannot be told, they can.
#[cfg(unix)]
pub fn has_room(folder: &Path, sizes: &[u64]) -> bool {
    use rustix::process::{Resource, getrlimit};

    let disk = folder
        .ancestors()
        .find_map(|path| rustix::fs::statvfs(path).ok());
    let free = disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    let largest = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    let total = sizes.iter().copied().fold(0, u64::saturating_add);
    total <= free && sizes.iter().all(|size| *size <= largest)
}

#[cfg(not(unix))]
pub fn has_room(_: &Path, _: &[u64]) -> bool {
    true
}

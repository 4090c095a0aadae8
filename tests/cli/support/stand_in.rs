//! The stand-in for NVIDIA's driver, which runs the CUDA kernels' source on the CPU.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda");
pub const KERNELS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/src/runtime/backend/cuda/kernels"
);

/// It holds `libcuda.so`, which is kept beside the test programs until its source changes.
pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    for folder in [SOURCE, KERNELS] {
        let files = fs::read_dir(folder).unwrap();
        let mut all = Vec::from_iter(files.map(|file| fs::read(file.unwrap().path()).unwrap()));
        all.sort();
        all.hash(&mut hasher);
    }
    let name = format!("stand-in-{:x}", hasher.finish());
    let folder = env::current_exe().unwrap().with_file_name(name);
    if !folder.exists() {
        let partial = tempfile::tempdir_in(folder.parent().unwrap()).unwrap();
        build(partial.path(), Path::new(KERNELS), &[]);
        // It fails if another test program was first.
        fs::rename(partial.path(), &folder).ok();
    }
    folder
});

/// Elsewhere the test is skipped.
pub fn is_supported() -> bool {
    if cfg!(not(target_os = "linux")) {
        crate::support::shared::say_skipped("the stand-in for a GPU needs Linux");
    }
    cfg!(target_os = "linux")
}

pub fn build(folder: &Path, kernels: &Path, flags: &[&str]) {
    let mut script = Command::new(format!("{SOURCE}/build"));
    let built = script.args([folder, kernels]).args(flags).output().unwrap();
    let complaints = String::from_utf8_lossy(&built.stderr);
    assert!(built.status.success(), "{complaints}");
}

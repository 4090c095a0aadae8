//! Files of weights, mapped into memory.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memmap2::MmapOptions;

use crate::error::{Error, Result};

/// Some bytes of a file, or a copy of them. They leave memory with the last part that shares their map.
#[derive(Clone)]
pub struct Mapped {
    map: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Mapped {
    /// Maps as much of `bytes` as the file has.
    pub fn new(path: &Path, bytes: Range<u64>) -> Result<Self> {
        let mapped = File::open(path).and_then(|file| Self::of_file(&file, bytes));
        mapped.map_err(|cause| Error::disk("map", path, cause))
    }

    pub fn of_file(file: &File, bytes: Range<u64>) -> io::Result<Self> {
        #[cfg(unix)]
        exit_on_a_lost_page();
        let end = bytes.end.min(file.metadata()?.len());
        let start = bytes.start.min(end);
        let mut options = MmapOptions::new();
        options.offset(start).len((end - start) as usize);
        // SAFETY: the map lies inside the file and is only read, as bytes, for which every value is
        // valid. It relies on the file not being rewritten in place during the run; hub clients and
        // exporters replace a file by renaming, which leaves a map whole.
        unsafe { options.map(file) }.map(Self::holding)
    }

    pub fn holding(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self {
            range: 0..bytes.as_ref().len(),
            map: Arc::new(bytes),
        }
    }

    /// As much of `bytes` as it has.
    pub fn part(&self, bytes: Range<u64>) -> Self {
        let at = |offset: u64| self.range.start + self.range.len().min(offset as usize);
        Self {
            map: Arc::clone(&self.map),
            range: at(bytes.start)..at(bytes.end),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &(*self.map).as_ref()[self.range.clone()]
    }
}

impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

impl From<Vec<u8>> for Mapped {
    fn from(bytes: Vec<u8>) -> Self {
        Self::holding(bytes)
    }
}

/// Reading a page that its file has lost raises SIGBUS, and cannot be resumed. That is a failure of
/// the environment, so it gets that exit code.
#[cfg(unix)]
fn exit_on_a_lost_page() {
    use std::ffi::c_int;
    use std::os::fd::BorrowedFd;
    use std::sync::Once;
    use std::sync::atomic::{AtomicBool, Ordering};

    const MESSAGE: &str = "\nerror: a file of weights was cut short or became unreadable during \
        the run\nhelp: this says nothing about the pair; run again when nothing writes to its files\n";
    static INSTALLED: Once = Once::new();
    static IS_EXITING: AtomicBool = AtomicBool::new(false);

    // signal-hook would first call the standard library's handler, which restores the default. A
    // second thread that reads the file would then kill the process before this one has exited.
    unsafe extern "C" {
        fn signal(number: c_int, handler: extern "C" fn(c_int)) -> usize;
    }

    extern "C" fn handler(_: c_int) {
        // Any other thread returns, and meets the same page until the process ends.
        if !IS_EXITING.swap(true, Ordering::Relaxed) {
            // SAFETY: standard error is open for as long as the process lives.
            let stderr = unsafe { BorrowedFd::borrow_raw(2) };
            let _ = rustix::io::write(stderr, MESSAGE.as_bytes());
            signal_hook::low_level::exit(4);
        }
    }

    INSTALLED.call_once(|| {
        // SAFETY: the handler uses only an atomic, `write` and `_exit`, which are safe in a signal.
        unsafe { signal(signal_hook::consts::SIGBUS, handler) };
    });
}

//! Files of weights, mapped into memory.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};

use crate::error::{Error, Result};

/// Maps as much of `bytes` as the file has, or all of it.
pub fn map(path: &Path, bytes: Option<&Range<u64>>) -> Result<Arc<Mmap>> {
    let map = File::open(path).and_then(|file| {
        let size = file.metadata()?.len();
        let (start, end) = bytes.map_or((0, size), |b| (b.start.min(size), b.end.min(size)));
        let mut options = MmapOptions::new();
        options.offset(start).len((end - start) as usize);
        // SAFETY: the map lies inside the file and is only read, as bytes, for which every value is
        // valid. It relies on the file not being cut or rewritten in place during the run; hub
        // clients and exporters replace a file by renaming, which leaves a map whole.
        #[allow(unsafe_code)]
        unsafe {
            options.map(&file)
        }
    });
    map.map(Arc::new)
        .map_err(|cause| Error::disk("map", path, cause))
}

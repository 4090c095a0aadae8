//! The entries of a tar archive. The `tar` crate reads a long name whole, however long it claims to
//! be, so what it may read between two files is metered.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::rc::Rc;

use crate::support::limits::TAR_HEADER_BYTES;

pub type Entry<'a> = tar::Entry<'a, Metered>;

pub struct Archive {
    inner: tar::Archive<Metered>,
    allowance: Rc<Cell<u64>>,
}

pub struct Metered {
    file: BufReader<File>,
    allowance: Rc<Cell<u64>>,
}

impl Archive {
    pub fn open(path: &Path) -> io::Result<Self> {
        let allowance = Rc::new(Cell::new(0));
        let inner = tar::Archive::new(Metered {
            file: BufReader::new(File::open(path)?),
            allowance: Rc::clone(&allowance),
        });
        Ok(Self { inner, allowance })
    }

    pub fn entries(&mut self) -> io::Result<impl Iterator<Item = io::Result<Entry<'_>>>> {
        let mut entries = self.inner.entries()?;
        let allowance = &self.allowance;
        Ok(std::iter::from_fn(move || {
            // What is left of the last file's allowance is what must be read to get past it.
            allowance.update(|left| left.saturating_add(TAR_HEADER_BYTES.most as u64));
            Some(entries.next()?.inspect(|entry| allowance.set(entry.size())))
        }))
    }
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        let left = left.ok_or_else(|| io::Error::other(Overrun))?;
        self.allowance.set(left);
        Ok(count)
    }
}

#[derive(Debug)]
struct Overrun;

pub fn is_overrun(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<Overrun>())
}

impl std::fmt::Display for Overrun {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&TAR_HEADER_BYTES.refusal())
    }
}

impl std::error::Error for Overrun {}

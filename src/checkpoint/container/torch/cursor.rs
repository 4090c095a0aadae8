//! Little-endian fields, one after another, from bytes that may end too soon.

use super::flaw::{Flaw, Parsed};

pub struct Cursor<'a> {
    pub rest: &'a [u8],
    /// What the bytes are, for a message.
    part: &'static str,
}

impl<'a> Cursor<'a> {
    pub fn new(rest: &'a [u8], part: &'static str) -> Self {
        Self { rest, part }
    }

    pub fn take(&mut self, count: u64) -> Parsed<&'a [u8]> {
        let count = usize::try_from(count).unwrap_or(usize::MAX);
        let cut_short = || Flaw::damaged(format!("its {} is cut short", self.part));
        self.rest.split_off(..count).ok_or_else(cut_short)
    }

    /// An unsigned number of at most eight bytes.
    pub fn number(&mut self, width: u64) -> Parsed<u64> {
        let bytes = self.take(width)?.iter();
        Ok(bytes.rfold(0, |high, low| high << 8 | u64::from(*low)))
    }

    /// As many bytes as the number before them says.
    pub fn counted(&mut self, width: u64) -> Parsed<&'a [u8]> {
        let count = self.number(width)?;
        self.take(count)
    }

    pub fn line(&mut self) -> Parsed<&'a [u8]> {
        let length = self.rest.iter().take_while(|byte| **byte != b'\n').count();
        let line = self.take(length as u64)?;
        self.take(1).map(|_| line)
    }

    pub fn signature(&mut self, expected: &[u8]) -> Parsed<()> {
        if self.take(expected.len() as u64)? == expected {
            Ok(())
        } else {
            Err(self.invalid())
        }
    }

    pub fn invalid(&self) -> Flaw {
        Flaw::damaged(format!("its {} is invalid", self.part))
    }
}

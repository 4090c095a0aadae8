//! A file for which each read may be a round trip.

use std::ops::Range;

use super::flaw::{Flaw, Parsed};
use crate::error::Result;

pub struct File<'a> {
    pub size: u64,
    pub read_range: &'a (dyn Fn(Range<u64>) -> Result<Vec<u8>> + Sync),
}

impl File<'_> {
    pub fn read(&self, range: Range<u64>) -> Parsed<Vec<u8>> {
        if range.start > range.end || range.end > self.size {
            return Err(Flaw::damaged("its zip directory points outside it"));
        }
        (self.read_range)(range).map_err(Flaw::Environment)
    }
}

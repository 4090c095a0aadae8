//! The part of an engine that the audit asks.

use super::effective::Effective;
use super::models::Models;
use super::release::{Release, Tables};

pub trait Rules: Sync {
    fn tables(&self) -> &'static Tables;

    /// The settings that a release works out from the flags and the files.
    fn effective(&self, release: &Release, models: Models) -> Effective;
}

//! Which engine is meant.

use std::fmt;

/// An engine's name, as its makers write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EngineId(pub(super) &'static str);

impl EngineId {
    /// The name in pair files, records and flags.
    pub fn key(self) -> String {
        self.0.to_lowercase()
    }
}

impl fmt::Display for EngineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

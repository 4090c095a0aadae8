//! Variables and references can repeat one another, so what they give is counted.

use std::cell::Cell;

use crate::support::limits::SUBSTITUTED_BYTES;

/// For one deployment file.
#[derive(Default)]
pub struct Budget(Cell<usize>);

impl Budget {
    /// Each value counts for something, however short it is.
    pub fn spend(&self, bytes: usize) -> Result<(), String> {
        self.0.set(self.0.get().saturating_add(bytes + 64));
        SUBSTITUTED_BYTES.check(self.0.get())
    }
}

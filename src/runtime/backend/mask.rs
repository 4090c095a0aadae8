//! Which rows of a sequence each new row attends to.

/// Which of a cache's slots each new row sees. The new rows have the last slots.
#[derive(Clone, Copy, Debug)]
pub struct Mask<'a> {
    pub rows: usize,
    pub slots: usize,
    /// A row for each new row and a column for each slot; without it attention is causal.
    pub mask: Option<&'a [bool]>,
    pub window: Option<usize>,
}

impl Mask<'_> {
    /// A row sees one slot for each position up to its own, so a window keeps the last of them.
    pub fn of(&self, row: usize) -> Vec<usize> {
        let up_to_itself = 0..self.slots - self.rows + row + 1;
        let mut seen: Vec<usize> = up_to_itself.collect();
        if let Some(mask) = self.mask {
            seen.retain(|slot| mask[row * self.slots + slot]);
        }
        seen.drain(..seen.len().saturating_sub(self.window.unwrap_or(usize::MAX)));
        seen
    }
}

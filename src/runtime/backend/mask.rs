//! Which rows of a sequence come before each new row.

use std::iter::successors;
use std::ops::Range;

/// Every row of a sequence has a slot, and the new rows have the last ones.
#[derive(Clone, Copy, Debug)]
pub struct Mask<'a> {
    pub rows: usize,
    pub slots: usize,
    /// One for each of the pending rows, which have the last slots: the number of another, or else
    /// a committed row counted back from -1. With none, each row follows the one before.
    pub parents: &'a [i32],
    pub window: Option<usize>,
    /// Where the pending rows are chains whose rows see those after them too, the length of each
    /// chain, and otherwise 0.
    pub block: usize,
}

/// The slots that each new row attends to.
#[derive(Clone, Copy, Debug)]
pub enum Visible<'a> {
    Mask(Mask<'a>),
    /// Listed for each row, in the order in which they are summed.
    Slots(&'a [Vec<usize>]),
}

impl Visible<'_> {
    pub fn rows(&self) -> usize {
        match self {
            Self::Mask(mask) => mask.rows,
            Self::Slots(slots) => slots.len(),
        }
    }

    /// No row sees more slots than this.
    pub fn most(&self) -> usize {
        match self {
            Self::Mask(mask) => mask.window.map_or(mask.slots, |window| {
                mask.slots.min(window.saturating_add(mask.block))
            }),
            Self::Slots(slots) => slots.iter().map(Vec::len).max().unwrap_or(0),
        }
    }

    pub fn of(&self, row: usize) -> Vec<usize> {
        let (run, rest) = self.run_and_rest(row);
        run.chain(rest).collect()
    }

    /// A row's slots, as a run of neighbours and those that follow it.
    pub fn run_and_rest(&self, row: usize) -> (Range<usize>, Vec<usize>) {
        match self {
            Self::Mask(mask) => mask.run_and_rest(row),
            Self::Slots(slots) => (0..0, slots[row].clone()),
        }
    }
}

impl Mask<'_> {
    pub fn committed(&self) -> usize {
        self.slots - self.parents.len()
    }

    pub fn slot(&self, row: usize) -> usize {
        self.slots - self.rows + row
    }

    /// The row's own slot, its parent's, and so on back to the first.
    pub fn lineage(&self, row: usize) -> impl Iterator<Item = usize> {
        let committed = self.committed();
        successors(Some(self.slot(row)), move |slot| {
            match slot.checked_sub(committed) {
                Some(pending) => committed.checked_add_signed(self.parents[pending] as isize),
                None => slot.checked_sub(1),
            }
        })
    }

    /// How many committed rows a row sees, and then the slots of the pending ones, ascending.
    pub fn path(&self, row: usize) -> (usize, Vec<usize>) {
        let mut pending = Vec::new();
        let mut seen = 0;
        for slot in self.lineage(row) {
            if slot < self.committed() {
                seen = slot + 1;
                break;
            }
            pending.push(slot);
        }
        pending.reverse();
        (seen, pending)
    }

    pub fn position(&self, row: usize) -> usize {
        let (committed, pending) = self.path(row);
        committed + pending.len() - 1
    }

    /// The slots that a row attends to, ascending.
    pub fn of(&self, row: usize) -> Vec<usize> {
        let (run, rest) = self.run_and_rest(row);
        run.chain(rest).collect()
    }

    fn run_and_rest(&self, row: usize) -> (Range<usize>, Vec<usize>) {
        let (committed, mut pending) = self.path(row);
        let ahead = self.block.saturating_sub(pending.len());
        let hidden = (committed + pending.len()).saturating_sub(self.window.unwrap_or(usize::MAX));
        pending.drain(..hidden.saturating_sub(committed));
        pending.extend((self.slot(row) + 1..).take(ahead));
        (hidden.min(committed)..committed, pending)
    }

    /// The mask of some of the new rows, before the later ones have been added.
    pub fn part(&self, first: usize, rows: usize) -> Self {
        let later = self.rows - first - rows;
        Self {
            rows,
            slots: self.slots - later,
            parents: &self.parents[..self.parents.len().saturating_sub(later)],
            ..*self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_of_a_block_sees_the_whole_block_and_its_own_window() {
        // Slots 0 to 3 are committed. One block follows 1, and another follows 3.
        let mask = Mask {
            rows: 6,
            slots: 10,
            parents: &[-3, 0, 1, -1, 3, 4],
            window: Some(3),
            block: 3,
        };
        assert_eq!(mask.of(0), [0, 1, 4, 5, 6]);
        assert_eq!(mask.of(4), [3, 7, 8, 9]);
        assert_eq!(mask.of(5), [7, 8, 9]);
    }

    #[test]
    fn a_row_sees_its_ancestors_and_no_other_pending_row() {
        // Slots 0 to 2 are committed. 3 and 4 follow 2, 5 follows 4, and 6 follows 0.
        let mask = Mask {
            rows: 3,
            slots: 7,
            parents: &[-1, -1, 1, -3],
            window: None,
            block: 0,
        };
        assert_eq!(mask.of(0), [0, 1, 2, 4]);
        assert_eq!(mask.of(1), [0, 1, 2, 4, 5]);
        assert_eq!(mask.of(2), [0, 6]);
        assert_eq!([0, 1, 2].map(|row| mask.position(row)), [3, 4, 1]);
        assert_eq!(mask.part(1, 1).of(0), mask.of(1));
        assert_eq!(
            Mask {
                window: Some(3),
                ..mask
            }
            .of(1),
            [2, 4, 5]
        );
    }
}

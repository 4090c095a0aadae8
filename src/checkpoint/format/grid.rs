//! Which of a weight's scales belongs to which of its values.

use std::ops::Range;

/// Blocks of values that share a scale. Scales are stored row by row, and blocks at an edge may be
/// short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// Blocks start afresh after this many rows, as they do for each expert of a fused tensor.
    pub section_rows: usize,
    pub block_rows: usize,
    pub block_columns: usize,
    /// The number of blocks in a row.
    pub across: usize,
}

impl Grid {
    pub fn new(
        section_rows: usize,
        columns: usize,
        [block_rows, block_columns]: [usize; 2],
    ) -> Self {
        Self {
            section_rows,
            block_rows: block_rows.min(section_rows),
            block_columns: block_columns.min(columns),
            across: columns.div_ceil(block_columns),
        }
    }

    /// The number of blocks down a section.
    pub fn down(self) -> usize {
        self.section_rows.div_ceil(self.block_rows)
    }

    /// The row of scales for a row of values.
    pub fn row(self, row: usize) -> usize {
        row / self.section_rows * self.down() + row % self.section_rows / self.block_rows
    }

    pub fn rows(self, rows: Range<usize>) -> Range<usize> {
        let first = self.row(rows.start);
        first..rows.last().map_or(first, |last| self.row(last) + 1)
    }
}

//! The size of a packed weight, and the shapes that its scales may have.

use super::grid::Grid;
use super::packing::{BY_TENSOR, Block};
use super::part::Order;

/// By output.
#[derive(Clone, Copy)]
pub struct Shape {
    pub experts: Option<usize>,
    pub rows: usize,
    pub columns: usize,
    /// Whether each expert's rows are its gate projection and then its up projection.
    pub has_halves: bool,
}

/// One way to lay a block over a weight.
pub struct Tiling {
    pub grid: Grid,
    /// Absent where one scale is for all the experts.
    pub experts: Option<usize>,
    /// Of the scales of one matrix, by output.
    pub size: [usize; 2],
}

impl Shape {
    pub fn tilings(self, block: Block) -> Vec<Tiling> {
        let in_sections = |sections: usize| {
            let grid = Grid::new(self.rows / sections, self.columns, block);
            Tiling {
                grid,
                experts: self.experts,
                size: [sections * grid.down(), grid.across],
            }
        };
        let mut tilings = vec![in_sections(1)];
        // Halves that were quantised before they were fused have blocks of their own.
        if self.has_halves && !(self.rows / 2).is_multiple_of(block[0]) {
            tilings.push(in_sections(2));
        }
        if let Some(experts) = self.experts.filter(|_| block == BY_TENSOR) {
            tilings.push(Tiling {
                grid: Grid::new(experts * self.rows, self.columns, block),
                experts: None,
                size: [1, 1],
            });
        }
        tilings
    }
}

impl Tiling {
    /// Of a tensor with a field for each block.
    pub fn shape(&self, order: Order, per_word: usize) -> Vec<usize> {
        let matrix = order.shape(self.size, per_word);
        self.experts.into_iter().chain(matrix).collect()
    }
}

/// Writers differ in the axes of one that they add at the end, and ModelOpt puts one after each axis.
pub fn is_alike(stored: &[usize], wanted: &[usize]) -> bool {
    let length = |shape: &[usize]| {
        shape
            .iter()
            .rposition(|size| *size != 1)
            .map_or(0, |last| last + 1)
    };
    stored[..length(stored)] == wanted[..length(wanted)]
        || matches!(*stored, [down, 1, across, 1] if wanted == [down, across])
}

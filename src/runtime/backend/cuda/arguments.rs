//! What a launch is given.

#![allow(unsafe_code)]

use cudarc::driver::{DeviceRepr, LaunchArgs, PushKernelArg};

const WARP: usize = 32;
const MOST_THREADS: usize = 1024;
const CELL_THREADS: usize = 256;

/// A value that is laid out as a kernel's parameter is.
pub trait Argument {
    fn push<'a>(&'a self, launch: &mut LaunchArgs<'a>);
}

impl<T: DeviceRepr> Argument for T {
    fn push<'a>(&'a self, launch: &mut LaunchArgs<'a>) {
        launch.arg(self);
    }
}

/// A buffer, as the kernels take it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rows {
    pub address: u64,
    pub stride: u64,
}

// SAFETY: it is laid out as its namesake in kernels/common.cuh.
unsafe impl DeviceRepr for Rows {}

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: [usize; 3],
    pub threads: u32,
}

impl Grid {
    /// A thread for each value of a matrix.
    pub fn of_cells([rows, columns]: [usize; 2]) -> Self {
        Self {
            blocks: [(rows * columns).div_ceil(CELL_THREADS), 1, 1],
            threads: CELL_THREADS as u32,
        }
    }

    /// Blocks that each go over `length` values. Their size sets the order of a sum, so nothing else
    /// may set it.
    pub fn over(length: usize, [x, y]: [usize; 2]) -> Self {
        let threads = length.div_ceil(4).next_power_of_two();
        Self {
            blocks: [x, y, 1],
            threads: threads.clamp(WARP, MOST_THREADS) as u32,
        }
    }
}

/// No buffer that fits on a card has so many rows or columns.
pub fn word(count: usize) -> u32 {
    u32::try_from(count).expect("a count fits in 32 bits")
}

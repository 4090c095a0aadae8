//! Buffers on the card, and the launches of kernels/buffers.cu.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::arguments::{Argument, Grid, Rows, word};
use super::driver::{Card, Memory};
use crate::checkpoint::spec::Activation;
use crate::error::Result;
use crate::runtime::backend::buffer::{Allocation, Buffer, Device};
use crate::runtime::backend::elementwise::{Binary, Unary};

const VALUE_BYTES: usize = size_of::<f32>();

/// In the order of its namesake in the kernels.
#[derive(Clone, Copy)]
enum Operation {
    Affine,
    Sigmoid,
    SoftCap,
    Relu,
    Add,
    Multiply,
    SigmoidGate,
    Silu,
    Gelu,
    Clamped,
    ReluGate,
}

/// The buffer must outlive the launch that gets these.
pub fn rows(buffer: &Buffer) -> Result<Rows> {
    let (memory, start, stride) = buffer.layout::<Memory>()?;
    Ok(Rows {
        address: memory.address + (start * VALUE_BYTES) as u64,
        stride: stride as u64,
    })
}

/// With each row at a multiple of 16 bytes. Its columns must be a multiple of 4.
pub fn aligned(buffer: &Buffer) -> Result<Buffer> {
    let Rows { address, stride } = rows(buffer)?;
    if address.is_multiple_of(16) && stride.is_multiple_of(4) {
        return Ok(buffer.clone());
    }
    buffer.copy()
}

impl Card {
    /// Launches a kernel that has a thread for each value of `cells`, and takes that buffer first.
    ///
    /// # Safety
    ///
    /// As for `launch`, of the other arguments.
    pub(super) unsafe fn for_each_cell(
        &self,
        kernel: &str,
        cells: &Buffer,
        others: &[&dyn Argument],
    ) -> Result<()> {
        let [height, columns] = cells.shape().map(word);
        let first: [&dyn Argument; 3] = [&rows(cells)?, &height, &columns];
        let grid = Grid::of_cells(cells.shape());
        // SAFETY: a thread past the last cell does nothing, and the caller answers for the rest.
        unsafe { self.launch(kernel, grid, &[&first, others].concat()) }
    }

    fn elementwise(
        &self,
        (operation, [p, q, r]): (Operation, [f32; 3]),
        a: &Buffer,
        b: &Buffer,
    ) -> Result<Buffer> {
        let out = Buffer::unwritten(a.device(), a.shape())?;
        let others: [&dyn Argument; _] = [&rows(a)?, &rows(b)?, &(operation as u32), &p, &q, &r];
        // SAFETY: `Buffer` has given all three one shape.
        unsafe { self.for_each_cell("elementwise", &out, &others)? };
        Ok(out)
    }

    pub(super) fn peak_magnitude(&self, values: &Buffer) -> Result<f32> {
        let [height, columns] = values.shape();
        let peaks = self.reserve(height * VALUE_BYTES)?;
        let arguments: [&dyn Argument; _] = [&rows(values)?, &word(columns), &peaks.address];
        // SAFETY: a block reads one row, and writes one peak.
        unsafe {
            self.launch(
                "peak_magnitude",
                Grid::over(columns, [height, 1]),
                &arguments,
            )?
        };
        let highest = self.receive(&peaks, 0, height)?.into_iter().max();
        Ok(f32::from_bits(highest.unwrap_or(0)))
    }
}

impl Device for Card {
    fn allocate(&self, values: usize, is_zeroed: bool) -> Result<Allocation> {
        let mut memory = self.reserve(values * VALUE_BYTES)?;
        if is_zeroed {
            self.zero(&mut memory)?;
        }
        Ok(Arc::new(memory))
    }

    fn upload(&self, values: Vec<f32>) -> Result<Allocation> {
        Ok(Arc::new(self.send(&values)?))
    }

    fn download(&self, from: &Buffer) -> Result<Vec<f32>> {
        let from = from.contiguous()?;
        let (memory, start, _) = from.layout::<Memory>()?;
        let words = self.receive(memory, start, from.rows() * from.columns())?;
        Ok(words.into_iter().map(f32::from_bits).collect())
    }

    fn copy(&self, from: &Buffer, to: &Buffer) -> Result<()> {
        // SAFETY: `Buffer` has given both one shape.
        unsafe { self.for_each_cell("copy", to, &[&rows(from)?]) }
    }

    fn gather_rows(&self, from: &Buffer, picked: &[usize]) -> Result<Buffer> {
        let out = Buffer::unwritten(from.device(), [picked.len(), from.columns()])?;
        let picked = self.table(picked.iter().copied().map(word).collect())?;
        // SAFETY: there is an index for each row, which `Buffer` has seen to lie inside `from`.
        unsafe { self.for_each_cell("gather_rows", &out, &[&rows(from)?, &picked.address])? };
        Ok(out)
    }

    fn gather_columns(&self, from: &Buffer, picked: &[u32]) -> Result<Buffer> {
        let out = Buffer::unwritten(from.device(), [from.rows(), picked.len()])?;
        let picked = self.table(picked.to_vec())?;
        // SAFETY: there is an index for each column, which `Buffer` has seen to lie inside `from`.
        unsafe { self.for_each_cell("gather_columns", &out, &[&rows(from)?, &picked.address])? };
        Ok(out)
    }

    fn add_rows(&self, sums: &Buffer, shares: &[(usize, f32)], values: &Buffer) -> Result<()> {
        let words = |(row, weight): &(usize, f32)| [word(*row), weight.to_bits()];
        let shares = self.send(&Vec::from_iter(shares.iter().flat_map(words)))?;
        // SAFETY: `Buffer` has seen a share for each row, and that each names its own row of `sums`.
        unsafe { self.for_each_cell("add_rows", values, &[&rows(sums)?, &shares.address]) }
    }

    fn mix(&self, from: &Buffer, parts: usize, weights: &Buffer) -> Result<Buffer> {
        let size = from.columns() / parts;
        let shape = [from.rows(), weights.columns() / parts * size];
        let out = Buffer::unwritten(from.device(), shape)?;
        let others: [&dyn Argument; _] = [&rows(from)?, &rows(weights)?, &word(parts), &word(size)];
        // SAFETY: all have the same rows, with `parts` weights for each `size` columns of `out`.
        unsafe { self.for_each_cell("mix", &out, &others)? };
        Ok(out)
    }

    fn map(&self, operation: Unary, values: &Buffer) -> Result<Buffer> {
        let operation = match operation {
            Unary::Affine { scale, offset } => (Operation::Affine, [scale, offset, 0.0]),
            Unary::Sigmoid => (Operation::Sigmoid, [0.0; 3]),
            Unary::SoftCap(cap) => (Operation::SoftCap, [cap, 0.0, 0.0]),
            Unary::Relu => (Operation::Relu, [0.0; 3]),
        };
        self.elementwise(operation, values, values)
    }

    fn combine(&self, operation: Binary, a: &Buffer, b: &Buffer) -> Result<Buffer> {
        let operation = match operation {
            Binary::Add => (Operation::Add, [0.0; 3]),
            Binary::Multiply => (Operation::Multiply, [0.0; 3]),
            Binary::SigmoidGate => (Operation::SigmoidGate, [0.0; 3]),
            Binary::Glu(Activation::Silu) => (Operation::Silu, [0.0; 3]),
            Binary::Glu(Activation::GeluTanh) => (Operation::Gelu, [0.0; 3]),
            Binary::Glu(Activation::SquaredRelu) => (Operation::ReluGate, [0.0; 3]),
            Binary::Glu(Activation::ClampedSilu { limit }) => {
                (Operation::Clamped, [limit, 1.0, 0.0])
            }
            Binary::Glu(Activation::SwigluOai { alpha, limit }) => {
                (Operation::Clamped, [limit, alpha, 1.0])
            }
        };
        self.elementwise(operation, a, b)
    }
}

//! The launches of kernels/product.cu.

#![allow(unsafe_code)]

use cudarc::driver::DeviceRepr;

use super::arguments::{Argument, Grid, word};
use super::buffers::{aligned, rows};
use super::driver::Card;
use super::weights::{Format, Placed, QUAD};
use crate::error::{Error, Result};
use crate::runtime::backend::buffer::{Buffer, require_shapes};
use crate::runtime::backend::interface::{HeadRows, Operand};

const THREADS: u32 = 256;
const BLOCK_ROWS: usize = 16;
const MOST_MATRICES: usize = 4;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Matrix {
    codes: u64,
    scales: [u64; 4],
    row_bytes: u32,
    group: u32,
    first_row: u32,
    height: u32,
    head_step: u32,
    first_block: u32,
    first_output: u32,
    unused: u32,
}

// SAFETY: it is laid out as its namesake in the kernels.
unsafe impl DeviceRepr for Matrix {}

impl Format {
    /// The kernel for this many rows of inputs, and how many of them a block takes.
    fn kernel(self, inputs: usize) -> (String, usize) {
        let (name, middle) = match self {
            Self::Bf16 => ("bf16", 4),
            Self::F16 => ("f16", 4),
            Self::F32 => ("f32", 8),
            Self::Packed4 => ("packed4", 8),
            Self::Packed8 => ("packed8", 8),
        };
        let tile = [1, middle].into_iter().find(|tile| inputs <= *tile);
        let tile = tile.unwrap_or(8);
        (format!("product_{name}_{tile}"), tile)
    }
}

pub fn placed<'a>(matrix: &Operand<'a>) -> Result<&'a Placed> {
    let own = matrix.placed.and_then(|placed| placed.downcast_ref());
    own.ok_or_else(|| Error::environment("a kernel got weights of another device"))
}

/// With zeros after each head, up to a whole quad.
fn in_quads(inputs: &Buffer, heads: usize) -> Result<Buffer> {
    let size = inputs.columns() / heads;
    if size.is_multiple_of(QUAD) {
        return aligned(inputs);
    }
    let shape = [inputs.rows() * heads, size.next_multiple_of(QUAD)];
    let padded = Buffer::zeros(inputs.device(), shape)?;
    padded
        .narrow_columns(0, size)?
        .write(&inputs.reshape(size)?)?;
    padded.reshape(heads * shape[1])
}

impl Card {
    pub(super) fn products(&self, inputs: &Buffer, matrices: &[Operand]) -> Result<Vec<Buffer>> {
        let mut all = Vec::new();
        for matrix in matrices {
            let own = placed(matrix)?;
            all.push((own, HeadRows::whole(own.shape[0])));
        }
        let mut products = Vec::new();
        let alike = all.chunk_by(|a, b| a.0.format == b.0.format);
        for together in alike.flat_map(|alike| alike.chunks(MOST_MATRICES)) {
            let out = self.product(inputs, together)?;
            let mut first = 0;
            for (_, own) in together {
                products.push(out.narrow_columns(first, own.height)?);
                first += own.height;
            }
        }
        Ok(products)
    }

    /// One launch, whose products lie side by side. The matrices have one format and as many heads.
    pub(super) fn product(&self, inputs: &Buffer, all: &[(&Placed, HeadRows)]) -> Result<Buffer> {
        let (format, heads) = (all[0].0.format, all[0].1.count);
        let mut matrices = [Matrix::default(); MOST_MATRICES];
        let (mut blocks, mut outputs) = (0, 0);
        for ((placed, own), matrix) in all.iter().zip(&mut matrices) {
            assert!(placed.format == format && own.count == heads);
            own.require(inputs, placed.shape)?;
            let scales = placed.scales.as_ref();
            *matrix = Matrix {
                codes: placed.codes.address,
                scales: scales.map_or([0; 4], |scales| scales.addresses()),
                group: scales.map_or(0, |scales| word(scales.group)),
                ..Matrix::new(placed.row_bytes, *own, blocks, outputs)
            };
            blocks += own.height.div_ceil(BLOCK_ROWS);
            outputs += heads * own.height;
        }
        let out = Buffer::unwritten(inputs.device(), [inputs.rows(), outputs])?;
        // SAFETY: `require` has seen that each matrix has these rows, and the inputs' columns.
        unsafe { self.launch_product(format, inputs, heads, &matrices[..all.len()], &out)? };
        Ok(out)
    }

    /// `inputs` times the transpose of another buffer.
    pub(super) fn product_of_buffers(&self, inputs: &Buffer, other: &Buffer) -> Result<Buffer> {
        require_shapes(
            inputs.columns() == other.columns(),
            "a product",
            &[inputs, other],
        )?;
        let other = in_quads(other, 1)?;
        let own = rows(&other)?;
        let row_bytes = own.stride as usize * size_of::<f32>();
        let matrix = Matrix {
            codes: own.address,
            ..Matrix::new(row_bytes, HeadRows::whole(other.rows()), 0, 0)
        };
        let out = Buffer::unwritten(inputs.device(), [inputs.rows(), other.rows()])?;
        // SAFETY: the matrix is all of `other`, which has the inputs' columns.
        unsafe { self.launch_product(Format::F32, inputs, 1, &[matrix], &out)? };
        Ok(out)
    }

    /// # Safety
    ///
    /// Each matrix must have the rows that it names, each with the whole quads of a head of `inputs`,
    /// and `out` a column for each of them.
    unsafe fn launch_product(
        &self,
        format: Format,
        inputs: &Buffer,
        heads: usize,
        matrices: &[Matrix],
        out: &Buffer,
    ) -> Result<()> {
        let inputs = in_quads(inputs, heads)?;
        let (kernel, tile) = format.kernel(inputs.rows());
        let blocks = |own: &Matrix| (own.height as usize).div_ceil(BLOCK_ROWS);
        let blocks = matrices.iter().map(blocks).sum::<usize>() * inputs.rows().div_ceil(tile);
        let grid = Grid {
            blocks: [blocks, heads, 1],
            threads: THREADS,
        };
        let absent = Matrix {
            first_block: u32::MAX,
            ..Matrix::default()
        };
        let [a, b, c, d] = std::array::from_fn(|at| matrices.get(at).unwrap_or(&absent));
        let [height, columns] = [inputs.rows(), inputs.columns() / heads].map(word);
        let arguments: [&dyn Argument; _] =
            [&rows(out)?, &rows(&inputs)?, &height, &columns, a, b, c, d];
        // SAFETY: the inputs are aligned whole quads, and the caller answers for the rest.
        unsafe { self.launch(&kernel, grid, &arguments) }
    }
}

impl Matrix {
    /// All but its addresses and its scales.
    fn new(row_bytes: usize, rows: HeadRows, first_block: usize, first_output: usize) -> Self {
        Self {
            row_bytes: word(row_bytes),
            first_row: word(rows.first),
            height: word(rows.height),
            head_step: word(rows.step),
            first_block: word(first_block),
            first_output: word(first_output),
            ..Self::default()
        }
    }
}

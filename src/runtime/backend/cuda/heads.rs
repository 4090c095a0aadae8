//! The launches of kernels/heads.cu.

#![allow(unsafe_code)]

use super::arguments::{Argument, Grid, word};
use super::buffers::rows;
use super::driver::Card;
use crate::error::Result;
use crate::runtime::backend::buffer::{Buffer, require_shapes};
use crate::runtime::backend::rotation::Rotation;

impl Card {
    pub(super) fn rms_norm(&self, from: &Buffer, scale: &Buffer, epsilon: f32) -> Result<Buffer> {
        let size = scale.columns();
        let fits = scale.rows() == 1 && from.columns().is_multiple_of(size);
        require_shapes(fits, "a norm", &[from, scale])?;
        let groups = from.columns() / size;
        let out = Buffer::unwritten(from.device(), from.shape())?;
        let grid = Grid::over(size, [from.rows() * groups, 1]);
        let arguments: [&dyn Argument; _] = [
            &rows(&out)?,
            &rows(from)?,
            &rows(scale)?,
            &word(groups),
            &word(size),
            &epsilon,
        ];
        // SAFETY: a block has one stretch of a row, which is as long as the scale.
        unsafe { self.launch("rms_norm", grid, &arguments)? };
        Ok(out)
    }

    pub(super) fn rope(&self, heads: &Buffer, angles: &Buffer, how: Rotation) -> Result<Buffer> {
        how.require(heads, angles)?;
        let out = Buffer::unwritten(heads.device(), heads.shape())?;
        let others: [&dyn Argument; _] = [
            &rows(heads)?,
            &rows(angles)?,
            &word(angles.columns() / 2),
            &word(how.head_size),
            &word(how.first),
            &u32::from(how.is_interleaved),
            &how.direction(),
        ];
        // SAFETY: each row has its angles, and every pair that they turn lies inside a head.
        unsafe { self.for_each_cell("rope", &out, &others)? };
        Ok(out)
    }
}

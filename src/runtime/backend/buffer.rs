//! A matrix of `f32` in a device's memory, with a row for each token.

use std::any::Any;
use std::borrow::Borrow;
use std::fmt::Debug;
use std::sync::Arc;

use super::elementwise::{Binary, Unary};
use crate::checkpoint::spec::Activation;
use crate::error::{Error, Result};
use crate::runtime::rows::{CHUNK_ROWS, chunks};

/// Memory, of a type that only its device knows.
pub type Allocation = Arc<dyn Any + Send + Sync>;
pub type DeviceRef = &'static dyn Device;

/// What a buffer asks of the device that holds it. `Buffer` has checked the shapes and indices.
pub trait Device: Debug + Send + Sync {
    /// Its values are unspecified, unless it `is_zeroed`.
    fn allocate(&self, values: usize, is_zeroed: bool) -> Result<Allocation>;
    fn upload(&self, values: Vec<f32>) -> Result<Allocation>;
    fn download(&self, from: &Buffer) -> Result<Vec<f32>>;
    fn copy(&self, from: &Buffer, to: &Buffer) -> Result<()>;
    fn gather_rows(&self, from: &Buffer, rows: &[usize]) -> Result<Buffer>;
    fn gather_columns(&self, from: &Buffer, columns: &[u32]) -> Result<Buffer>;
    fn add_rows(&self, sums: &Buffer, shares: &[(usize, f32)], values: &Buffer) -> Result<()>;
    fn mix(&self, from: &Buffer, parts: usize, weights: &Buffer) -> Result<Buffer>;
    fn map(&self, operation: Unary, values: &Buffer) -> Result<Buffer>;
    fn combine(&self, operation: Binary, a: &Buffer, b: &Buffer) -> Result<Buffer>;
}

/// A view: its clones and its parts share its memory, and always lie inside that.
#[derive(Clone, Debug)]
pub struct Buffer {
    device: DeviceRef,
    allocation: Allocation,
    start: usize,
    rows: usize,
    columns: usize,
    /// From one row to the next. With 0 every row is the first.
    stride: usize,
}

/// An audit lets no model through whose shapes fail this.
pub fn require_shapes(fit: bool, operation: &str, buffers: &[&Buffer]) -> Result<()> {
    if fit {
        return Ok(());
    }
    let shapes = Vec::from_iter(buffers.iter().map(|buffer| buffer.shape()));
    let message = format!("the runtime failed: {operation} does not fit the shapes {shapes:?}");
    Err(Error::environment(message))
}

impl Buffer {
    pub fn new(device: DeviceRef, shape: [usize; 2], values: Vec<f32>) -> Result<Self> {
        require_shapes(values.len() == shape[0] * shape[1], "an upload", &[])?;
        Ok(Self::of(device, shape, device.upload(values)?))
    }

    pub fn row(device: DeviceRef, values: Vec<f32>) -> Result<Self> {
        Self::new(device, [1, values.len()], values)
    }

    pub fn zeros(device: DeviceRef, shape: [usize; 2]) -> Result<Self> {
        let allocation = device.allocate(shape[0] * shape[1], true)?;
        Ok(Self::of(device, shape, allocation))
    }

    /// For values that will be written before they are read.
    pub fn unwritten(device: DeviceRef, shape: [usize; 2]) -> Result<Self> {
        let allocation = device.allocate(shape[0] * shape[1], false)?;
        Ok(Self::of(device, shape, allocation))
    }

    fn of(device: DeviceRef, [rows, columns]: [usize; 2], allocation: Allocation) -> Self {
        Self {
            device,
            allocation,
            start: 0,
            rows,
            columns,
            stride: columns,
        }
    }

    pub fn device(&self) -> DeviceRef {
        self.device
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.rows, self.columns]
    }

    /// Its memory, the place of its first value there, and its stride.
    pub(super) fn layout<T: 'static>(&self) -> Result<(&T, usize, usize)> {
        let foreign = || Error::environment("a kernel got a buffer of another device");
        let memory = self.allocation.downcast_ref().ok_or_else(foreign)?;
        Ok((memory, self.start, self.stride))
    }

    pub fn to_vec(&self) -> Result<Vec<f32>> {
        self.device.download(self)
    }

    pub fn to_rows(&self) -> Result<Vec<Vec<f32>>> {
        let values = self.to_vec()?;
        Ok(Vec::from_iter(
            values.chunks(self.columns.max(1)).map(<[_]>::to_vec),
        ))
    }

    pub fn narrow_rows(&self, first: usize, rows: usize) -> Result<Self> {
        require_shapes(first + rows <= self.rows, "a range of rows", &[self])?;
        Ok(Self {
            start: self.start + first * self.stride,
            rows,
            ..self.clone()
        })
    }

    pub fn narrow_columns(&self, first: usize, columns: usize) -> Result<Self> {
        let fits = first + columns <= self.columns;
        require_shapes(fits, "a range of columns", &[self])?;
        Ok(Self {
            start: self.start + first,
            columns,
            ..self.clone()
        })
    }

    /// Each row in this many equal parts.
    pub fn split(&self, parts: usize) -> Result<Vec<Self>> {
        let size = self.part_size(parts)?;
        let part = |number| self.narrow_columns(number * size, size);
        (0..parts).map(part).collect()
    }

    /// These columns of each of a row's `parts` equal parts, side by side.
    pub fn narrow_parts(&self, parts: usize, first: usize, columns: usize) -> Result<Self> {
        let by_part = self.reshape(self.part_size(parts)?)?;
        by_part
            .narrow_columns(first, columns)?
            .reshape(parts * columns)
    }

    fn part_size(&self, parts: usize) -> Result<usize> {
        let divides = parts > 0 && self.columns.is_multiple_of(parts);
        require_shapes(divides, "a split into equal parts", &[self])?;
        Ok(self.columns / parts)
    }

    /// The same values in rows of another length.
    pub fn reshape(&self, columns: usize) -> Result<Self> {
        let values = self.rows * self.columns;
        let divides = columns > 0 && values.is_multiple_of(columns);
        require_shapes(divides, "a new length of rows", &[self])?;
        Ok(Self {
            rows: values / columns,
            columns,
            stride: columns,
            ..self.contiguous()?
        })
    }

    /// With no gaps between its rows.
    pub fn contiguous(&self) -> Result<Self> {
        if self.rows <= 1 || self.stride == self.columns {
            return Ok(self.clone());
        }
        self.copy()
    }

    /// In memory of its own.
    pub fn copy(&self) -> Result<Self> {
        let copy = Self::unwritten(self.device, self.shape())?;
        copy.write(self)?;
        Ok(copy)
    }

    pub fn copy_to(&self, device: DeviceRef) -> Result<Self> {
        Self::new(device, self.shape(), self.to_vec()?)
    }

    /// Every view of this memory sees the change. `values` must lie in other memory.
    pub fn write(&self, values: &Self) -> Result<()> {
        require_shapes(self.can_take(values, self.rows), "a copy", &[values, self])?;
        self.device.copy(values, self)
    }

    /// Adds each row of `values`, times its weight, to the row that its share names. Those ascend.
    pub fn add_rows(&self, shares: &[(usize, f32)], values: &Self) -> Result<()> {
        let fits = self.can_take(values, shares.len())
            && shares.is_sorted_by(|a, b| a.0 < b.0)
            && shares.iter().all(|(row, _)| *row < self.rows);
        require_shapes(fits, "adding rows", &[values, self])?;
        self.device.add_rows(self, shares, values)
    }

    fn can_take(&self, values: &Self, rows: usize) -> bool {
        values.shape() == [rows, self.columns] && !Arc::ptr_eq(&self.allocation, &values.allocation)
    }

    /// One part below another.
    pub fn join_rows(parts: &[impl Borrow<Self>]) -> Result<Self> {
        Self::join(parts, 0, Self::narrow_rows)
    }

    /// The parts side by side.
    pub fn join_columns(parts: &[impl Borrow<Self>]) -> Result<Self> {
        Self::join(parts, 1, Self::narrow_columns)
    }

    fn join(
        parts: &[impl Borrow<Self>],
        axis: usize,
        narrow: fn(&Self, usize, usize) -> Result<Self>,
    ) -> Result<Self> {
        require_shapes(!parts.is_empty(), "a join of nothing", &[])?;
        let first = parts[0].borrow();
        if parts.len() == 1 {
            return Ok(first.clone());
        }
        let parts = parts.iter().map(Borrow::borrow);
        let mut shape = first.shape();
        shape[axis] = parts.clone().map(|part| part.shape()[axis]).sum();
        let joined = Self::unwritten(first.device, shape)?;
        let mut at = 0;
        for part in parts {
            narrow(&joined, at, part.shape()[axis])?.write(part)?;
            at += part.shape()[axis];
        }
        Ok(joined)
    }

    /// Takes the rows through `op` a chunk at a time.
    pub fn map_chunks(&self, op: impl Fn(&Self) -> Result<Self>) -> Result<Self> {
        let chunks = chunks(self.rows, CHUNK_ROWS);
        let outputs = chunks.map(|(first, rows)| op(&self.narrow_rows(first, rows)?));
        Self::join_rows(&outputs.collect::<Result<Vec<_>>>()?)
    }

    /// A copy of these rows.
    pub fn pick(&self, rows: &[usize]) -> Result<Self> {
        let are_inside = rows.iter().all(|row| *row < self.rows);
        require_shapes(are_inside, "a choice of rows", &[self])?;
        self.device.gather_rows(self, rows)
    }

    pub fn pick_columns(&self, columns: &[u32]) -> Result<Self> {
        let are_inside = columns.iter().all(|at| (*at as usize) < self.columns);
        require_shapes(are_inside, "a choice of columns", &[self])?;
        self.device.gather_columns(self, columns)
    }

    /// Weighted sums of each row's `parts` equal parts, side by side. A row of `weights` has one for
    /// each part, sum after sum. A single row serves for all.
    pub fn mix(&self, parts: usize, weights: &Self) -> Result<Self> {
        self.part_size(parts)?;
        weights.part_size(parts)?;
        self.device
            .mix(self, parts, &weights.for_each_row_of(self)?)
    }

    pub fn map(&self, operation: Unary) -> Result<Self> {
        self.device.map(operation, self)
    }

    pub fn scaled(&self, scale: f32) -> Result<Self> {
        if scale == 1.0 {
            return Ok(self.clone());
        }
        self.map(Unary::Affine { scale, offset: 0.0 })
    }

    /// A single row of `other` serves for all.
    pub fn combine(&self, operation: Binary, other: &Self) -> Result<Self> {
        let fits = self.columns == other.columns;
        require_shapes(fits, "an elementwise operation", &[self, other])?;
        self.device
            .combine(operation, self, &other.for_each_row_of(self)?)
    }

    pub fn plus(&self, other: &Self) -> Result<Self> {
        self.combine(Binary::Add, other)
    }

    pub fn times(&self, other: &Self) -> Result<Self> {
        self.combine(Binary::Multiply, other)
    }

    /// With these values for the gate.
    pub fn glu(&self, activation: Activation, up: &Self) -> Result<Self> {
        self.combine(Binary::Glu(activation), up)
    }

    fn for_each_row_of(&self, other: &Self) -> Result<Self> {
        if self.rows == other.rows {
            return Ok(self.clone());
        }
        require_shapes(self.rows == 1, "a row for each row", &[other, self])?;
        Ok(Self {
            rows: other.rows,
            stride: 0,
            ..self.clone()
        })
    }
}

//! From a weight's bytes to its `Rows`.

use std::ops::Range;

use super::part::{Order, Part, Piece};
use super::repack;
use super::rows::{Bytes, RowScales, Rows};
use super::storage::{Scaling, Storage};
use crate::checkpoint::conversion::{Conversion, Fold};
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::error::{Error, Result};

pub type Fetch<'a, B> = &'a dyn Fn(&Piece) -> Result<B>;

impl Storage {
    /// The rows are counted through the experts.
    pub fn read<B: Bytes>(&self, rows: Range<usize>, fetch: Fetch<B>) -> Result<Rows<B>> {
        let Conversion { columns, fold, .. } = self.conversion;
        let mut read = self.read_as_converted(rows, fetch)?;
        if let Some(shuffle) = columns {
            let input = |column| shuffle.inverse().stored(column) as u32;
            read.inputs = Some((0..read.columns).map(input).collect());
        }
        if let Some(fold) = fold {
            let rows = read.values.as_ref().len() / read.row_bytes;
            let unfolded =
                |at: usize| match (fold, read.weight(at / read.columns, at % read.columns)) {
                    (Fold::PlusOne, value) => value - 1.0,
                    (Fold::NegativeExp, value) => (-value).ln(),
                    (Fold::PlusIndex, value) => value - at as f32,
                };
            let values = (0..rows * read.columns)
                .map(unfolded)
                .flat_map(f32::to_le_bytes);
            read = Rows {
                values: Vec::from_iter(values).into(),
                precision: Precision::F32,
                row_bytes: read.columns * size_of::<f32>(),
                scales: None,
                ..read
            };
        }
        Ok(read)
    }

    /// In the order of the original's rows.
    fn bytes_by_output<B: Bytes>(&self, rows: Range<usize>, fetch: Fetch<B>) -> Result<B> {
        let Some(shuffle) = self.conversion.rows else {
            return by_output(&self.values, rows, fetch);
        };
        let (all, size) = (fetch(&self.values.whole())?, self.values.row_bytes());
        let row = |row| &all.as_ref()[shuffle.stored(row) * size..][..size];
        Ok(Vec::from_iter(rows.map(row)).concat().into())
    }

    fn read_as_converted<B: Bytes>(&self, rows: Range<usize>, fetch: Fetch<B>) -> Result<Rows<B>> {
        let values = self.bytes_by_output(rows.clone(), fetch)?;
        if let (Dtype::Blocks(blocks), Some(repacking)) = (self.values.dtype, self.repacking()) {
            return Ok(repacking.rows(blocks, values.as_ref(), self.values.columns));
        }
        let mut read = Rows {
            values,
            precision: self.precision,
            columns: self.values.columns,
            row_bytes: self.values.row_bytes(),
            scales: None,
            inputs: None,
        };
        let Some(scaling) = &self.scales else {
            return Ok(read);
        };
        if scaling.is_signed {
            let signs = if self.values.bits == 4 { 0x88 } else { 0x80 };
            let bytes = read.values.as_ref().iter();
            read.values = Vec::from_iter(bytes.map(|byte| byte ^ signs)).into();
        }
        if let Some(part) = &scaling.group_index {
            let groups = fetch(&part.whole())?;
            read.inputs = sorted_inputs(groups.as_ref(), scaling.grid.block_columns)?;
        }
        if let Some(inputs) = &read.inputs {
            read.values = repack::reordered(&self.values, read.values.as_ref(), inputs).into();
        }
        read.scales = Some(scaling.read(rows, fetch)?);
        Ok(read)
    }
}

impl Scaling {
    fn read<B: Bytes>(&self, rows: Range<usize>, fetch: Fetch<B>) -> Result<RowScales<B>> {
        let own = self.grid.rows(rows.clone());
        let start = |row| (self.grid.row(row) - own.start) * self.grid.across;
        let mut scales = RowScales {
            bytes: by_output(&self.part, own.clone(), fetch)?,
            precision: self.precision,
            factor: 1.0,
            zeros: self.zeros(own.clone(), fetch)?,
            offsets: None,
            of_blocks: Vec::new(),
            starts: rows.map(start).collect(),
            group: self.grid.block_columns,
        };
        match self.factors(fetch)?[..] {
            [] => {}
            [factor] => scales.factor = factor,
            // The kernels take one factor, so the experts' own go into their scales.
            ref factors => {
                let scale = |index: usize| {
                    let expert = (own.start + index / self.grid.across) / self.part.rows;
                    self.precision.at(scales.bytes.as_ref(), index) * factors[expert]
                };
                let all = (0..own.len() * self.grid.across).map(scale);
                scales.bytes = Vec::from_iter(all.flat_map(f32::to_le_bytes)).into();
                scales.precision = Precision::F32;
            }
        }
        Ok(scales)
    }

    fn factors<B: Bytes>(&self, fetch: Fetch<B>) -> Result<Vec<f32>> {
        let Some((part, divides)) = self.global else {
            return Ok(Vec::new());
        };
        let precision = part.dtype.precision().expect("a global scale is a float");
        let bytes = fetch(&part.whole())?;
        let values = (0..part.rows).map(|index| precision.at(bytes.as_ref(), index));
        Ok(values
            .map(|value| if divides { value.recip() } else { value })
            .collect())
    }

    fn zeros<B: Bytes>(&self, rows: Range<usize>, fetch: Fetch<B>) -> Result<Option<Vec<u8>>> {
        let Some((part, is_less_one)) = self.zero_points else {
            return Ok(None);
        };
        let mut bytes = fetch(&part.piece(rows.clone()))?.as_ref().to_vec();
        if is_less_one {
            repack::add_to_fields(&mut bytes, part.bits, 1);
        }
        let mut zeros = only(repack::fields(&part, &bytes), &part, rows, part.columns);
        if self.is_signed {
            zeros
                .iter_mut()
                .for_each(|zero| *zero ^= 1 << (part.bits - 1));
        }
        Ok(Some(zeros))
    }
}

fn by_output<B: Bytes>(part: &Part, rows: Range<usize>, fetch: Fetch<B>) -> Result<B> {
    let bytes = fetch(&part.piece(rows.clone()))?;
    if part.order == Order::ByOutput {
        return Ok(bytes);
    }
    let all = repack::by_output(part, bytes.as_ref());
    Ok(only(all, part, rows, part.row_bytes()).into())
}

/// These rows, of all that had to be read for them.
fn only(mut all: Vec<u8>, part: &Part, rows: Range<usize>, row_bytes: usize) -> Vec<u8> {
    let first = part.covering(rows.clone()).start;
    all.truncate((rows.end - first) * row_bytes);
    all.drain(..(rows.start - first) * row_bytes);
    all
}

/// The inputs in the order of their groups. Absent if they are in that order already.
fn sorted_inputs(groups: &[u8], size: usize) -> Result<Option<Vec<u32>>> {
    let groups = groups.as_chunks::<4>().0.iter();
    let groups = Vec::from_iter(groups.map(|bytes| i32::from_le_bytes(*bytes)));
    // compressed-tensors saves an index that it never used as -1.
    if groups.iter().all(|group| *group == -1) {
        return Ok(None);
    }
    let mut inputs = Vec::from_iter(0..groups.len() as u32);
    inputs.sort_by_key(|input| groups[*input as usize]);
    let mut sorted = inputs
        .iter()
        .map(|input| groups[*input as usize])
        .enumerate();
    if sorted.any(|(column, group)| usize::try_from(group) != Ok(column / size)) {
        let message = format!("its `g_idx` does not put {size} inputs in each group");
        return Err(
            Error::unproven(message).help("get the weights again, or quantise the model again")
        );
    }
    Ok((!inputs.is_sorted()).then_some(inputs))
}

//! One tensor of a stored weight, as matrices of fields: its floats, codes, scales or zero points.

use std::ops::Range;

use crate::checkpoint::dtype::Dtype;
use crate::checkpoint::tensors::TensorInfo;

/// Where each of eight outputs lies in one of AWQ's words.
pub const AWQ_PLACES: [usize; 8] = [0, 4, 1, 5, 2, 6, 3, 7];

/// How a matrix lies in its tensor. A word is one of the tensor's values, and holds one field or
/// several, the first in its low bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// A row for each output. A word has neighbouring inputs.
    ByOutput,
    /// The same words, transposed.
    ByInput,
    /// A row for each input. A word has neighbouring outputs.
    OutputsAcross,
    /// The same, with a word's outputs at `AWQ_PLACES`.
    Awq,
    /// The words of `OutputsAcross`, transposed.
    OutputsDown,
}

/// Some bytes of a weight file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// An index into `Tensors::shards`.
    pub shard: usize,
    pub bytes: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub dtype: Dtype,
    pub shard: usize,
    /// Where the tensor begins in its file, and its bytes.
    pub start: u64,
    pub size: u64,
    pub order: Order,
    /// Of a field.
    pub bits: usize,
    /// Of one matrix, by output.
    pub rows: usize,
    pub columns: usize,
}

impl Order {
    /// Of the tensor for a matrix of this size.
    pub fn shape(self, [rows, columns]: [usize; 2], per_word: usize) -> [usize; 2] {
        match self {
            Self::ByOutput => [rows, columns.div_ceil(per_word)],
            Self::ByInput => [columns.div_ceil(per_word), rows],
            Self::OutputsAcross | Self::Awq => [columns, rows.div_ceil(per_word)],
            Self::OutputsDown => [rows.div_ceil(per_word), columns],
        }
    }

    /// The largest matrix that a tensor of this shape holds.
    pub fn size(self, [down, across]: [usize; 2], per_word: usize) -> [usize; 2] {
        match self {
            Self::ByOutput => [down, across * per_word],
            Self::ByInput => [across, down * per_word],
            Self::OutputsAcross | Self::Awq => [across * per_word, down],
            Self::OutputsDown => [down * per_word, across],
        }
    }
}

/// Of a type that a format reads.
pub fn word_bytes(dtype: Dtype) -> usize {
    match dtype {
        Dtype::I64 => 8,
        Dtype::I32 | Dtype::F32 => 4,
        Dtype::BF16 | Dtype::F16 => 2,
        _ => 1,
    }
}

impl Part {
    /// With one field in a word.
    pub fn new(info: &TensorInfo, order: Order, [rows, columns]: [usize; 2]) -> Self {
        Self {
            dtype: info.dtype,
            shard: info.shard,
            start: info.bytes.start,
            size: info.size(),
            order,
            bits: 8 * word_bytes(info.dtype),
            rows,
            columns,
        }
    }

    pub fn per_word(&self) -> usize {
        8 * word_bytes(self.dtype) / self.bits
    }

    /// Of one matrix, as it is stored.
    pub fn shape(&self) -> [usize; 2] {
        self.order.shape([self.rows, self.columns], self.per_word())
    }

    pub fn matrix_bytes(&self) -> usize {
        self.shape().iter().product::<usize>() * word_bytes(self.dtype)
    }

    /// Of a row, once it is by output.
    pub fn row_bytes(&self) -> usize {
        match self.dtype {
            Dtype::Blocks(blocks) => self.columns / blocks.values * blocks.bytes,
            dtype => self.columns.div_ceil(self.per_word()) * word_bytes(dtype),
        }
    }

    /// The rows that are read for these. Only a matrix that is by output can be read in part.
    pub fn covering(&self, rows: Range<usize>) -> Range<usize> {
        match self.order {
            Order::ByOutput => rows,
            _ => rows.start / self.rows * self.rows..rows.end.next_multiple_of(self.rows),
        }
    }

    /// What is read for these rows, which are counted through all the matrices.
    pub fn piece(&self, rows: Range<usize>) -> Piece {
        let at = |row: usize| match self.order {
            Order::ByOutput => row * self.row_bytes(),
            _ => row / self.rows * self.matrix_bytes(),
        };
        let Range { start, end } = self.covering(rows);
        Piece {
            shard: self.shard,
            bytes: self.start + at(start) as u64..self.start + at(end) as u64,
        }
    }

    pub fn whole(&self) -> Piece {
        Piece {
            shard: self.shard,
            bytes: self.start..self.start + self.size,
        }
    }

    /// How many fields come before this one in its matrix.
    pub fn position(&self, row: usize, column: usize) -> usize {
        let per_word = self.per_word();
        let [_, across] = self.shape();
        let (word, place) = match self.order {
            Order::ByOutput => (row * across + column / per_word, column % per_word),
            Order::ByInput => (column / per_word * across + row, column % per_word),
            Order::OutputsAcross => (column * across + row / per_word, row % per_word),
            Order::Awq => (column * across + row / per_word, AWQ_PLACES[row % per_word]),
            Order::OutputsDown => (row / per_word * across + column, row % per_word),
        };
        word * per_word + place
    }
}

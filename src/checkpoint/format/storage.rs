//! What a format says of a weight: where its values and scales lie, or why it cannot be read.

use std::ops::Range;

use super::ggml::Repacking;
use super::grid::Grid;
use super::part::{Order, Part, Piece};
use crate::checkpoint::conversion::Conversion;
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::finding::Code;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Storage {
    /// Floats or codes.
    pub values: Part,
    /// Of the values, once they are read.
    pub precision: Precision,
    /// Where one tensor has a matrix for each expert.
    pub experts: Option<usize>,
    /// Present if the values are codes whose scales lie apart.
    pub scales: Option<Scaling>,
    pub conversion: Conversion,
}

/// What turns codes into weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    pub part: Part,
    pub precision: Precision,
    pub grid: Grid,
    /// One, or one for each expert, and whether it divides.
    pub global: Option<(Part, bool)>,
    /// With whether each is stored less one.
    pub zero_points: Option<(Part, bool)>,
    pub group_index: Option<Part>,
    /// Whether codes and zero points are read with their highest bit inverted.
    pub is_signed: bool,
}

pub struct Obstacle {
    /// It follows "the model has".
    pub cause: String,
    /// The code and the tensor, if the checkpoint is at fault and not merely beyond the formats.
    pub fault: Option<(Code, String)>,
}

impl Storage {
    /// All of them, by output, counted through the experts.
    pub fn rows(&self) -> Range<usize> {
        0..self.experts.unwrap_or(1) * self.values.rows
    }

    /// Of a matrix or of the experts' matrices, by output.
    pub fn shape(&self) -> Vec<usize> {
        let size = [self.values.rows, self.values.columns];
        self.experts.into_iter().chain(size).collect()
    }

    /// What its values are, whatever words hold them.
    pub fn type_name(&self) -> String {
        match self.precision {
            _ if self.repacking().is_some() => self.values.dtype.to_string(),
            Precision::E2m1 => "F4_E2M1".to_owned(),
            Precision::U4 | Precision::U8 | Precision::I8 => {
                format!("INT{}", self.precision.bits())
            }
            _ => self.values.dtype.to_string(),
        }
    }

    /// What `read` asks for to give these rows.
    pub fn pieces(&self, rows: Range<usize>) -> Vec<Piece> {
        let read = self.conversion.rows.map_or(rows.clone(), |_| self.rows());
        let mut pieces = vec![self.values.piece(read)];
        if let Some(scales) = &self.scales {
            let by_grid = [Some(scales.part), scales.zero_points.map(|(part, _)| part)];
            let rows = scales.grid.rows(rows);
            pieces.extend(
                by_grid
                    .iter()
                    .flatten()
                    .map(|part| part.piece(rows.clone())),
            );
            let small = [scales.global.map(|(part, _)| part), scales.group_index];
            pieces.extend(small.iter().flatten().map(Part::whole));
        }
        pieces
    }

    /// In the files.
    pub fn bytes(&self) -> u64 {
        let pieces = self.pieces(self.rows()).into_iter();
        pieces
            .map(|piece| piece.bytes.end - piece.bytes.start)
            .sum()
    }

    /// Once it is loaded: a zero point takes a byte, and each row knows where its scales begin.
    pub fn bytes_in_memory(&self) -> u64 {
        let starts = (size_of::<usize>() * self.rows().len()) as u64;
        match (self.scales, self.repacked_bytes()) {
            (Some(scales), _) => {
                self.bytes() + scales.zero_points.map_or(0, |(part, _)| part.size) + starts
            }
            (None, Some([bytes, _])) => bytes + starts,
            (None, None) => self.bytes(),
        }
    }

    /// How many more it takes with its scales in `f32`.
    pub fn bytes_to_widen_scales(&self) -> u64 {
        let apart = |own: Scaling| own.part.size / own.precision.bytes() as u64 * 4 - own.part.size;
        let in_blocks = self.repacked_bytes().map(|[_, more]| more);
        self.scales.map(apart).or(in_blocks).unwrap_or(0)
    }

    /// Present if it is stored in ggml's blocks.
    pub(super) fn repacking(&self) -> Option<Repacking> {
        match self.values.dtype {
            Dtype::Blocks(blocks) => Repacking::of(blocks),
            _ => None,
        }
    }

    fn repacked_bytes(&self) -> Option<[u64; 2]> {
        Some(
            self.repacking()?
                .bytes_for((self.rows().len() * self.values.columns) as u64),
        )
    }

    /// Whether it holds whole numbers that stand for themselves, and so is no weight.
    pub fn is_table(&self) -> bool {
        self.scales.is_none() && !self.values.dtype.is_float() && self.repacking().is_none()
    }

    /// Whether its values may be copied when they are read, and not used where they lie.
    pub fn is_repacked(&self) -> bool {
        let is_changed = |own: Scaling| own.is_signed || own.group_index.is_some();
        self.values.order != Order::ByOutput
            || self.scales.is_some_and(is_changed)
            || self.repacking().is_some()
            || self.conversion != Conversion::NONE
    }
}

impl Obstacle {
    pub fn unsupported(cause: String) -> Self {
        Self { cause, fault: None }
    }

    pub fn fault(code: Code, tensor: &str, cause: String) -> Self {
        Self {
            cause,
            fault: Some((code, tensor.to_owned())),
        }
    }
}

//! Which of a head's values RoPE turns together.

use super::buffer::{Buffer, require_shapes};
use crate::error::Result;

#[derive(Clone, Copy, Debug)]
pub struct Rotation {
    pub head_size: usize,
    /// The first that it turns.
    pub first: usize,
    /// Whether they are neighbours, and not one in each half.
    pub is_interleaved: bool,
    pub turns_back: bool,
}

impl Rotation {
    /// Of the start of each head.
    pub fn new(head_size: usize, is_interleaved: bool) -> Self {
        Self {
            head_size,
            first: 0,
            is_interleaved,
            turns_back: false,
        }
    }

    /// Of the last `size` values of each head.
    pub fn at_the_end(self, size: usize) -> Self {
        Self {
            first: self.head_size.saturating_sub(size),
            ..self
        }
    }

    pub fn direction(self) -> f32 {
        if self.turns_back { -1.0 } else { 1.0 }
    }

    pub fn require(self, heads: &Buffer, angles: &Buffer) -> Result<()> {
        let fit = heads.rows() == angles.rows()
            && heads.columns().is_multiple_of(self.head_size)
            && angles.columns().is_multiple_of(2)
            && self.first + angles.columns() <= self.head_size;
        require_shapes(fit, "RoPE", &[heads, angles])
    }
}

//! What llama.cpp's converter did to a tensor, which is undone as it is read.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conversion {
    /// Of a matrix's rows.
    pub rows: Option<Shuffle>,
    /// Of a matrix's columns, or of a vector.
    pub columns: Option<Shuffle>,
    pub fold: Option<Fold>,
}

/// A function of each value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fold {
    /// A zero-centred norm's scale.
    PlusOne,
    /// A recurrence's `A_log`.
    NegativeExp,
    /// `d2t`, whose offsets become ids.
    PlusIndex,
}

/// From `first` on, each `outer` runs of `inner` pieces are stored as `inner` runs of `outer`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shuffle {
    pub first: usize,
    pub outer: usize,
    pub inner: usize,
    pub piece: usize,
}

impl Conversion {
    pub const NONE: Self = Self {
        rows: None,
        columns: None,
        fold: None,
    };
}

impl Shuffle {
    fn period(self) -> Option<usize> {
        self.outer.checked_mul(self.inner)?.checked_mul(self.piece)
    }

    /// Whether it is an order of this many places.
    pub fn fits(self, places: usize) -> bool {
        let both = places.checked_sub(self.first).zip(self.period());
        both.is_some_and(|(moved, period)| period > 0 && moved.is_multiple_of(period))
    }

    /// Where the original's `index` is stored.
    pub fn stored(self, index: usize) -> usize {
        let Some(moved) = index.checked_sub(self.first) else {
            return index;
        };
        let within = moved / self.piece % (self.outer * self.inner);
        let place = within % self.inner * self.outer + within / self.inner;
        index - within * self.piece + place * self.piece
    }

    pub fn inverse(self) -> Self {
        Self {
            outer: self.inner,
            inner: self.outer,
            ..self
        }
    }
}

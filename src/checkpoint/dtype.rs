//! The types of stored values.

use std::fmt;

use half::f16;

/// The type of a tensor, in whichever container it lies. It is shown by its name in safetensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(non_camel_case_types, clippy::upper_case_acronyms)]
pub enum Dtype {
    BOOL,
    U8,
    I8,
    F16,
    BF16,
    I32,
    U32,
    F32,
    F64,
    I64,
    /// One that nothing here reads.
    Other(safetensors::Dtype),
}

impl Dtype {
    /// Whether it holds weights as they are, with no scale.
    pub fn is_float(self) -> bool {
        matches!(self, Self::BF16 | Self::F16 | Self::F32 | Self::F64)
    }

    /// Absent for a type that the runtime does not compute with.
    pub fn precision(self) -> Option<Precision> {
        match self {
            Self::BF16 => Some(Precision::Bf16),
            Self::F16 => Some(Precision::F16),
            Self::F32 => Some(Precision::F32),
            _ => None,
        }
    }
}

impl From<safetensors::Dtype> for Dtype {
    fn from(dtype: safetensors::Dtype) -> Self {
        use safetensors::Dtype as Theirs;
        match dtype {
            Theirs::BOOL => Self::BOOL,
            Theirs::U8 => Self::U8,
            Theirs::I8 => Self::I8,
            Theirs::F16 => Self::F16,
            Theirs::BF16 => Self::BF16,
            Theirs::I32 => Self::I32,
            Theirs::U32 => Self::U32,
            Theirs::F32 => Self::F32,
            Theirs::F64 => Self::F64,
            Theirs::I64 => Self::I64,
            other => Self::Other(other),
        }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Other(other) => other.fmt(out),
            named => write!(out, "{named:?}"),
        }
    }
}

/// How weights are stored. Values are little-endian and need not be aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Bf16,
    F16,
    F32,
}

impl Precision {
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        match self {
            Self::Bf16 | Self::F16 => 2,
            Self::F32 => 4,
        }
    }

    /// The value that `stored` begins with.
    #[inline(always)]
    pub fn widen(self, stored: &[u8]) -> f32 {
        match self {
            Self::Bf16 => f32::from_le_bytes([0, 0, stored[0], stored[1]]),
            Self::F16 => f16::from_le_bytes([stored[0], stored[1]]).to_f32_const(),
            Self::F32 => f32::from_le_bytes([stored[0], stored[1], stored[2], stored[3]]),
        }
    }
}

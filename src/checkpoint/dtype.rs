//! The types of stored values.

use std::fmt;

use half::f16;

use super::ggml::BlockType;

/// The type of a tensor, in whichever container it lies. It is shown by its name in safetensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(non_camel_case_types, clippy::upper_case_acronyms)]
pub enum Dtype {
    BOOL,
    U8,
    I8,
    F8_E4M3,
    /// A power of two, used for scales.
    F8_E8M0,
    F16,
    BF16,
    I32,
    U32,
    F32,
    F64,
    I64,
    /// One of ggml's.
    Blocks(BlockType),
    /// One that nothing here reads.
    Other(safetensors::Dtype),
}

impl Dtype {
    /// Whether it holds weights as they are, with no scale.
    pub fn is_float(self) -> bool {
        matches!(self, Self::BF16 | Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether a tensor of it is a whole weight, in the weight's own shape.
    pub fn needs_no_scales(self) -> bool {
        self.is_float() || matches!(self, Self::Blocks(_))
    }

    /// Absent for a type that the runtime does not compute with.
    pub fn precision(self) -> Option<Precision> {
        match self {
            Self::F8_E4M3 => Some(Precision::E4m3),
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
            Theirs::F8_E4M3 => Self::F8_E4M3,
            Theirs::F8_E8M0 => Self::F8_E8M0,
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
            Self::Blocks(blocks) => out.write_str(blocks.name),
            named => write!(out, "{named:?}"),
        }
    }
}

/// How weights and their scales are stored. Values are little-endian and need not be aligned. Of
/// two in a byte, the first has the low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// FP4, with two bits of exponent and one of mantissa.
    E2m1,
    U4,
    U8,
    I8,
    /// FP8, with four bits of exponent and three of mantissa.
    E4m3,
    /// A power of two.
    E8m0,
    Bf16,
    F16,
    F32,
}

impl Precision {
    #[inline(always)]
    pub const fn bits(self) -> usize {
        match self {
            Self::E2m1 | Self::U4 => 4,
            Self::U8 | Self::I8 | Self::E4m3 | Self::E8m0 => 8,
            Self::Bf16 | Self::F16 => 16,
            Self::F32 => 32,
        }
    }

    /// The whole bytes that one value takes.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        self.bits().div_ceil(8)
    }

    #[inline(always)]
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::U4 | Self::U8 | Self::I8)
    }

    /// The value that stands for zero where no zero point is stored.
    #[inline(always)]
    pub const fn middle(self) -> u8 {
        match self {
            Self::U4 => 8,
            Self::U8 => 128,
            _ => 0,
        }
    }

    /// The value that `stored` begins with.
    #[inline(always)]
    pub fn widen(self, stored: &[u8]) -> f32 {
        match self {
            Self::E2m1 => f32::from(TWICE_E2M1[usize::from(stored[0] & 15)]) / 2.0,
            Self::U4 => f32::from(stored[0] & 15),
            Self::U8 => f32::from(stored[0]),
            Self::I8 => f32::from(stored[0].cast_signed()),
            Self::E4m3 => E4M3[usize::from(stored[0])],
            Self::E8m0 => match stored[0] {
                0 => f32::MIN_POSITIVE / 2.0,
                u8::MAX => f32::NAN,
                exponent => f32::from_bits(u32::from(exponent) << 23),
            },
            Self::Bf16 => f32::from_le_bytes([0, 0, stored[0], stored[1]]),
            Self::F16 => f16::from_le_bytes([stored[0], stored[1]]).to_f32_const(),
            Self::F32 => f32::from_le_bytes([stored[0], stored[1], stored[2], stored[3]]),
        }
    }

    /// One of the values in `stored`.
    #[inline(always)]
    pub fn at(self, stored: &[u8], index: usize) -> f32 {
        match self.bits() {
            4 => self.widen(&[stored[index / 2] >> (index % 2 * 4)]),
            _ => self.widen(&stored[index * self.bytes()..]),
        }
    }
}

pub const TWICE_E2M1: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

/// The value of each code. There is no infinity, and only the largest magnitude is NaN.
static E4M3: [f32; 256] = {
    let mut values = [f32::NAN; 256];
    let mut code = 0;
    while code < 0x7f {
        // The bits are those of an `f16` with a shorter exponent, whose bias is less by 8.
        values[code] = f16::from_bits((code as u16) << 7).to_f32_const() * 256.0;
        values[code | 0x80] = -values[code];
        code += 1;
    }
    values
};

#[cfg(test)]
impl Precision {
    /// Stores values that this precision holds exactly.
    pub fn narrow(self, values: &[f32]) -> Vec<u8> {
        let bytes = |value: &f32| match self {
            Self::E4m3 => {
                let code = E4M3.iter().position(|own| own.total_cmp(value).is_eq());
                vec![code.unwrap() as u8]
            }
            Self::Bf16 => half::bf16::from_f32(*value).to_le_bytes().to_vec(),
            Self::F16 => f16::from_f32(*value).to_le_bytes().to_vec(),
            Self::F32 => value.to_le_bytes().to_vec(),
            _ => unreachable!("tests draw these codes as bytes"),
        };
        values.iter().flat_map(bytes).collect()
    }
}

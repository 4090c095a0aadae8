//! One way in which a config allows a module to be stored.

use super::part::Order;
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::checkpoint::json::Section;

/// The rows and columns that share a scale.
pub type Block = [usize; 2];

pub const BY_TENSOR: Block = [usize::MAX, usize::MAX];
pub const BY_CHANNEL: Block = [1, usize::MAX];
pub const USUAL_FP8_BLOCK: Block = [128, 128];
/// These codes have an axis for the blocks of a row, and one for the bytes of a block.
pub const BLOCKS: End = "_blocks";
/// Every name that a scale has beside a weight that keeps its own.
pub const SCALES: [End; 3] = ["_scale_inv", "_scale", "_weight_scale"];

/// What a config allows, or the setting that no format accounts for.
pub type Packings = Result<Vec<Packing>, String>;

/// How a tensor's name ends. With a dot it takes the place of `.weight`, and otherwise it is added
/// to the weight's name.
pub type End = &'static str;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Packing {
    pub codes: End,
    /// Of the words that hold the codes.
    pub dtype: Dtype,
    pub precision: Precision,
    /// Absent where the codes lie as the floats did.
    pub order: Option<Order>,
    /// Whether codes and zero points are in two's complement, though `precision` has no sign.
    pub is_signed: bool,
    /// The first that is there is read.
    pub scales: &'static [End],
    pub block: Block,
    /// Whether a scale that is stored as a byte is a power of two.
    pub has_exponents: bool,
    pub global_scale: Option<GlobalScale>,
    pub zero_points: Option<ZeroPoints>,
    /// The group of each input, where they were quantised in another order, and whether it has
    /// to be there.
    pub group_index: Option<(End, bool)>,
    /// A tensor that only repeats what the config says.
    pub spare: Option<End>,
}

/// A second scale, for all of a matrix's scales.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GlobalScale {
    pub ends: &'static [End],
    pub divides: bool,
}

/// One for each scale, in words like those of the codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ZeroPoints {
    pub end: End,
    pub order: Order,
    /// GPTQ's first format stores each less one.
    pub is_less_one: bool,
    pub is_required: bool,
}

impl Packing {
    pub const fn new(dtype: Dtype, precision: Precision, block: Block) -> Self {
        Self {
            codes: "",
            dtype,
            precision,
            order: None,
            is_signed: false,
            scales: &["_scale", "_weight_scale"],
            block,
            has_exponents: false,
            global_scale: None,
            zero_points: None,
            group_index: None,
            spare: None,
        }
    }

    pub const fn fp8(block: Block) -> Self {
        Self::new(Dtype::F8_E4M3, Precision::E4m3, block)
    }

    /// As DeepSeek V3 has it. Despite its name, `_scale_inv` multiplies like any scale.
    pub const fn fp8_with_scale_inv(block: Block) -> Self {
        Self {
            scales: &["_scale_inv"],
            ..Self::fp8(block)
        }
    }

    pub const fn mxfp4() -> Self {
        Self {
            has_exponents: true,
            ..Self::new(Dtype::U8, Precision::E2m1, [1, 32])
        }
    }
}

pub fn named(weight: &str, end: End) -> String {
    match weight.strip_suffix(".weight") {
        Some(module) if end.starts_with('.') => format!("{module}{end}"),
        _ => format!("{weight}{end}"),
    }
}

/// Of whole numbers with no sign.
pub fn integers(bits: Option<u64>) -> Result<Precision, String> {
    match bits {
        Some(4) => Ok(Precision::U4),
        Some(8) => Ok(Precision::U8),
        Some(bits) => Err(format!("{bits} bits")),
        None => Err("no `bits`".to_owned()),
    }
}

/// A size of -1 stands for a whole row.
pub fn by_group(size: Option<i64>) -> Result<Block, String> {
    match size {
        Some(-1) => Ok(BY_CHANNEL),
        Some(size @ 1..) => Ok([1, size as usize]),
        _ => Err("no usable `group_size`".to_owned()),
    }
}

/// Fails with the first of these keys that is set, and not to `false` or an empty object.
pub fn refuse(settings: &Section, keys: &[&str]) -> Result<(), String> {
    let is_set = |key: &&&str| {
        let value = settings.get(key).filter(|value| **value != false);
        value.is_some_and(|value| value.as_object().is_none_or(|own| !own.is_empty()))
    };
    keys.iter()
        .find(is_set)
        .map_or(Ok(()), |key| Err((*key).to_owned()))
}

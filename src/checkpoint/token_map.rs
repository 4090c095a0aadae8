//! The values of `d2t` and `t2d`, which tie a reduced draft vocabulary to the target's.

use super::conversion::Fold;
use super::dtype::Dtype;
use super::tensors::{TensorInfo, Tensors};
use crate::error::Result;
use crate::source::Source;
use crate::support::limits::TOKENS;

pub const D2T: &str = "d2t";
pub const T2D: &str = "t2d";

/// A table is absent here if the checkpoint lacks it or it is not a contiguous list of integers.
#[derive(Clone, Debug, Default)]
pub struct TokenMap {
    /// Offsets: draft token `i` is target token `i + d2t[i]`.
    pub d2t: Option<Vec<i64>>,
    /// Not zero for each target token that the draft has.
    pub t2d: Option<Vec<i64>>,
}

impl TokenMap {
    /// SGLang takes any name that holds `d2t`.
    pub fn d2t_name(tensors: &Tensors) -> &str {
        let mut names = tensors.by_name.keys().filter(|name| name.contains(D2T));
        match (names.next(), names.next()) {
            (Some(only), None) => only,
            _ => D2T,
        }
    }

    pub fn read(source: &Source, tensors: &Tensors) -> Result<Self> {
        let table = |name| read_integers(source, tensors, name);
        let name = Self::d2t_name(tensors);
        let (d2t, t2d) = crate::support::threads::both(|| table(name), || table(T2D));
        Ok(Self {
            d2t: d2t?,
            t2d: t2d?,
        })
    }

    /// Tells a table that was left unread, and so proves nothing, from one that is at fault.
    pub fn require_read(tensors: &Tensors) -> std::result::Result<(), String> {
        let names = [Self::d2t_name(tensors), T2D];
        let is_long = |name: &&str| {
            let shape = tensors.get(name).map(|info| &info.shape[..]);
            matches!(shape, Some([length]) if !TOKENS.allows(*length))
        };
        if let Some(name) = names.into_iter().find(is_long) {
            return Err(format!("`{name}` is not read: {}", TOKENS.refusal()));
        }
        let is_scattered = |name: &&str| tensors.get(name).is_some_and(TensorInfo::is_scattered);
        match names.into_iter().find(is_scattered) {
            Some(name) => Err(format!(
                "`{name}` was saved as a view that is not contiguous"
            )),
            None => Ok(()),
        }
    }

    /// The target ids that `t2d` marks, in ascending order.
    pub fn marked_ids(&self) -> Option<Vec<i64>> {
        let marks = (0..).zip(self.t2d.as_ref()?);
        Some(
            marks
                .filter(|(_, mark)| **mark != 0)
                .map(|(id, _)| id)
                .collect(),
        )
    }

    /// The target id of each draft token.
    pub fn target_ids(&self) -> Option<Vec<i64>> {
        let offsets = self.d2t.as_ref()?.iter().zip(0..);
        Some(
            offsets
                .map(|(offset, id)| offset.saturating_add(id))
                .collect(),
        )
    }
}

pub fn read_integers(source: &Source, tensors: &Tensors, name: &str) -> Result<Option<Vec<i64>>> {
    fn decode<const N: usize>(bytes: &[u8], value: fn([u8; N]) -> i64) -> Vec<i64> {
        bytes.as_chunks().0.iter().copied().map(value).collect()
    }
    let Some(info) = tensors.get(name).filter(|info| !info.is_scattered()) else {
        return Ok(None);
    };
    let decode: fn(&[u8]) -> Vec<i64> = match info.dtype {
        _ if !matches!(info.shape[..], [length] if TOKENS.allows(length)) => return Ok(None),
        Dtype::I64 => |bytes| decode(bytes, i64::from_le_bytes),
        Dtype::I32 => |bytes| decode(bytes, |b| i32::from_le_bytes(b).into()),
        Dtype::U32 => |bytes| decode(bytes, |b| u32::from_le_bytes(b).into()),
        Dtype::BOOL | Dtype::U8 | Dtype::I8 if name == T2D => |bytes| decode(bytes, |[b]| b.into()),
        _ => return Ok(None),
    };
    let bytes = source.read_range(&tensors.shards[info.shard].file, info.bytes.clone())?;
    let mut values = decode(&bytes);
    if info.conversion.fold == Some(Fold::PlusIndex) {
        (values.iter_mut().zip(0..)).for_each(|(id, index)| *id = id.saturating_sub(index));
    }
    Ok(Some(values))
}

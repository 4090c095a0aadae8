//! What each fix does to the tensors.

use half::{bf16, f16};

use super::weights::{Data, Tensor, Weights};
use crate::checkpoint::{Checkpoint, D2T, Dtype, T2D, TokenMap};
use crate::error::{Error, Result};
use crate::finding::{TargetIds, TensorFix};

impl Weights {
    /// `draft` is the checkpoint that `fix` was found in.
    pub fn apply(&mut self, fix: &TensorFix, draft: &Checkpoint) -> Result<()> {
        self.is_unchanged = false;
        let done = match fix {
            TensorFix::RenameTensors { from, to } => self.rename(from, to),
            TensorFix::RemoveTensor { name } => self.tensors.remove(name).map(drop),
            TensorFix::AddTensor {
                name,
                length,
                value,
            } => self.add(name, *length, *value),
            TensorFix::SwapTensors { names } => self.swap(names),
            TensorFix::RewriteTokenMap { ids } => self.rewrite_token_map(*ids, draft),
            TensorFix::OffsetTensor { name, value } => {
                self.edit(name, |tensor, bytes| offset(tensor.dtype, bytes, *value))?
            }
            TensorFix::SwapColumns {
                name,
                blocks,
                places,
            } => self.edit(name, |tensor, bytes| {
                swap_columns(&tensor.shape, bytes, *blocks, *places)
            })?,
            TensorFix::DeinterleaveRows { name, head_size } => self
                .edit(name, |tensor, bytes| {
                    deinterleave(&tensor.shape, bytes, *head_size)
                })?,
        };
        done.ok_or_else(|| {
            Error::unproven(format!("the draft's tensors do not allow this fix: {fix}"))
                .help("`draftlock test` says what is wrong; export the draft again")
        })
    }

    fn edit(
        &mut self,
        name: &str,
        edit: impl FnOnce(&Tensor, Vec<u8>) -> Option<Vec<u8>>,
    ) -> Result<Option<()>> {
        let Some(mut tensor) = self.tensors.remove(name) else {
            return Ok(None);
        };
        let bytes = Some(self.read(&tensor)?).filter(|bytes| !bytes.is_empty());
        Ok(bytes.and_then(|bytes| edit(&tensor, bytes)).map(|bytes| {
            tensor.data = Data::Edited(bytes);
            self.tensors.insert(name.to_owned(), tensor);
        }))
    }

    fn put(&mut self, name: &str, dtype: Dtype, length: usize, bytes: Vec<u8>) {
        let tensor = Tensor {
            dtype,
            shape: vec![length],
            shard: self.tensors.get(name).map_or(0, |old| old.shard),
            data: Data::Edited(bytes),
        };
        self.tensors.insert(name.to_owned(), tensor);
    }

    /// Fails if two tensors would have one name.
    fn rename(&mut self, from: &str, to: &str) -> Option<()> {
        let count = self.tensors.len();
        let renamed = |(name, tensor): (String, Tensor)| match name.strip_prefix(from) {
            Some(rest) => (format!("{to}{rest}"), tensor),
            None => (name, tensor),
        };
        self.tensors = std::mem::take(&mut self.tensors)
            .into_iter()
            .map(renamed)
            .collect();
        (self.tensors.len() == count).then_some(())
    }

    /// In the type of the draft's norms.
    fn add(&mut self, name: &str, length: usize, value: f32) -> Option<()> {
        let is_a_norm = |(name, _): &(&String, &Tensor)| name.ends_with("norm.weight");
        let dtype = self.tensors.iter().find(is_a_norm)?.1.dtype;
        self.put(name, dtype, length, encode(dtype, value)?.repeat(length));
        Some(())
    }

    fn swap(&mut self, [one, other]: &[String; 2]) -> Option<()> {
        let first = self.tensors.remove(one)?;
        let second = self.tensors.insert(other.clone(), first)?;
        self.tensors.insert(one.clone(), second);
        Some(())
    }

    fn rewrite_token_map(&mut self, ids: TargetIds, draft: &Checkpoint) -> Option<()> {
        let ids = target_ids(&draft.token_map, ids)?;
        let offsets = ids
            .iter()
            .zip(0..)
            .flat_map(|(id, row)| (id - row).to_le_bytes());
        self.put(D2T, Dtype::I64, ids.len(), offsets.collect());
        let mut marks = vec![0; draft.model.as_ref()?.vocab];
        for id in ids {
            *marks.get_mut(usize::try_from(id).ok()?)? = 1;
        }
        self.put(T2D, Dtype::BOOL, marks.len(), marks);
        Some(())
    }
}

fn target_ids(map: &TokenMap, ids: TargetIds) -> Option<Vec<i64>> {
    let mut present = map.target_ids();
    match (ids, &mut present) {
        (TargetIds::Absolute, _) => return map.d2t.clone(),
        (TargetIds::Marked, _) => return map.marked_ids(),
        (TargetIds::Sorted, Some(ids)) => ids.sort_unstable(),
        (TargetIds::Rows, Some(ids)) => *ids = (0..).take(ids.len()).collect(),
        (TargetIds::Shifted { by, start, end }, Some(ids)) => {
            ids.get_mut(start..end)?.iter_mut().for_each(|id| *id += by);
        }
        (TargetIds::Offsets, _) | (_, None) => {}
    }
    present
}

fn encode(dtype: Dtype, value: f32) -> Option<Vec<u8>> {
    match dtype {
        Dtype::BF16 => Some(bf16::from_f32(value).to_le_bytes().into()),
        Dtype::F16 => Some(f16::from_f32(value).to_le_bytes().into()),
        Dtype::F32 => Some(value.to_le_bytes().into()),
        _ => None,
    }
}

fn offset(dtype: Dtype, bytes: Vec<u8>, by: f32) -> Option<Vec<u8>> {
    let precision = dtype.precision()?;
    let values = bytes.chunks_exact(precision.bytes());
    let sums = values.map(|stored| encode(dtype, precision.widen(stored) + by));
    Some(sums.collect::<Option<Vec<_>>>()?.concat())
}

/// A vector is one row.
fn swap_columns(
    shape: &[usize],
    mut bytes: Vec<u8>,
    blocks: usize,
    places: [usize; 2],
) -> Option<Vec<u8>> {
    let (_, leading) = shape
        .split_last()
        .filter(|(columns, _)| columns.is_multiple_of(blocks))?;
    let block = bytes.len() / leading.iter().product::<usize>() / blocks;
    let ranges = places.map(|place| place * block..(place + 1) * block);
    for row in bytes.chunks_exact_mut(block * blocks) {
        let [one, other] = row.get_disjoint_mut(ranges.clone()).ok()?;
        one.swap_with_slice(other);
    }
    Some(bytes)
}

/// Each value of a vector is a row.
fn deinterleave(shape: &[usize], bytes: Vec<u8>, head_size: usize) -> Option<Vec<u8>> {
    let row = bytes.len()
        / shape
            .first()
            .filter(|rows| rows.is_multiple_of(head_size))?;
    let in_order = |head| {
        let rows = <[u8]>::chunks_exact(head, row);
        rows.clone().step_by(2).chain(rows.skip(1).step_by(2))
    };
    Some(Vec::from_iter(bytes.chunks_exact(row * head_size).flat_map(in_order)).concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_and_columns_move_within_their_heads_and_blocks() {
        let bytes = Vec::from_iter(0..12);
        let swapped = swap_columns(&[2, 6], bytes.clone(), 3, [0, 2]);
        assert_eq!(swapped.unwrap(), [4, 5, 2, 3, 0, 1, 10, 11, 8, 9, 6, 7]);
        let ordered = deinterleave(&[12], bytes.clone(), 6);
        assert_eq!(ordered.unwrap(), [0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11]);
        assert_eq!(swap_columns(&[2, 6], bytes, 4, [0, 1]), None);
    }
}

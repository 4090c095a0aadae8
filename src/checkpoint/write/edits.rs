//! What each fix does to the tensors.

use half::{bf16, f16};

use super::weights::{Data, Tensor, Weights};
use crate::checkpoint::format::{Sources, Storage};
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
            } => self.permute(name, draft, |[rows, columns]| {
                Some([Vec::from_iter(0..rows), swapped(columns, *blocks, *places)?])
            })?,
            TensorFix::DeinterleaveRows { name, head_size } => {
                self.permute(name, draft, |[rows, columns]| match rows {
                    // Each value of a vector stands for a row.
                    1 => Some([vec![0], deinterleaved(columns, *head_size)?]),
                    _ => Some([deinterleaved(rows, *head_size)?, Vec::from_iter(0..columns)]),
                })?
            }
            TensorFix::InterleaveRows {
                name,
                head_size,
                rotated,
            } => self.permute(name, draft, |[rows, columns]| {
                Some([
                    interleaved(rows, *head_size, *rotated)?,
                    Vec::from_iter(0..columns),
                ])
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

    /// `sources` is given the weight's rows and columns.
    fn permute(
        &mut self,
        name: &str,
        draft: &Checkpoint,
        sources: impl FnOnce([usize; 2]) -> Option<Sources>,
    ) -> Result<Option<()>> {
        let permutations = storage(draft, name).and_then(|storage| {
            let values = storage.values;
            storage.permutations(sources([values.rows, values.columns])?)
        });
        let (Some(permutations), Some(tensors)) = (permutations, &draft.tensors) else {
            return Ok(None);
        };
        for permutation in permutations {
            let piece = permutation.part.whole();
            let mut own = tensors.with_prefix(name.strip_suffix("weight").unwrap_or(name));
            let found =
                own.find(|(_, info)| (info.shard, &info.bytes) == (piece.shard, &piece.bytes));
            let apply = |_: &Tensor, bytes: Vec<u8>| {
                (bytes.len() as u64 == permutation.part.size).then(|| permutation.apply(bytes))
            };
            if self
                .edit(found.map_or(name, |(name, _)| name), apply)?
                .is_none()
            {
                return Ok(None);
            }
        }
        Ok(Some(()))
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

fn storage(draft: &Checkpoint, name: &str) -> Option<Storage> {
    let all = draft.model.as_ref()?.spec.as_ref()?.tensors();
    let expected = all.iter().find(|tensor| tensor.name == name)?;
    draft.formats()?.expected(expected).ok()?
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

/// Where each column is taken from, once two of so many equal blocks are exchanged.
fn swapped(columns: usize, blocks: usize, places: [usize; 2]) -> Option<Vec<usize>> {
    let size = columns.is_multiple_of(blocks).then(|| columns / blocks)?;
    let mut sources = Vec::from_iter(0..columns);
    let ranges = places.map(|place| place * size..(place + 1) * size);
    let [one, other] = sources.get_disjoint_mut(ranges).ok()?;
    one.swap_with_slice(other);
    Some(sources)
}

/// Where each row is taken from, once each head has its even rows first.
fn deinterleaved(rows: usize, head_size: usize) -> Option<Vec<usize>> {
    let of_a_head = |first: usize| {
        let own = first..first + head_size;
        own.clone().step_by(2).chain(own.skip(1).step_by(2))
    };
    rows.is_multiple_of(head_size)
        .then(|| (0..rows).step_by(head_size).flat_map(of_a_head).collect())
}

/// Where each row is taken from, once the two halves of each head's last rows alternate.
fn interleaved(rows: usize, head_size: usize, rotated: usize) -> Option<Vec<usize>> {
    let plain = head_size.checked_sub(rotated)?;
    let of_a_head = |first: usize| {
        let half = first + plain..first + plain + rotated / 2;
        (first..half.start).chain(half.flat_map(move |row| [row, row + rotated / 2]))
    };
    rows.is_multiple_of(head_size)
        .then(|| (0..rows).step_by(head_size).flat_map(of_a_head).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_and_columns_move_within_their_heads_and_blocks() {
        assert_eq!(swapped(6, 3, [0, 2]).unwrap(), [4, 5, 2, 3, 0, 1]);
        let ordered = deinterleaved(12, 6);
        assert_eq!(ordered.unwrap(), [0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11]);
        let paired = interleaved(12, 6, 4);
        assert_eq!(paired.unwrap(), [0, 1, 2, 4, 3, 5, 6, 7, 8, 10, 9, 11]);
        assert_eq!(swapped(6, 4, [0, 1]), None);
    }
}

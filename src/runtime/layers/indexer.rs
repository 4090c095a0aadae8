//! DeepSeek's sparse attention: an indexer chooses the slots that each row attends to.

use super::batch::Rows;
use super::modules::{linear, norm};
use crate::checkpoint::spec::IndexerSpec;
use crate::error::Result;
use crate::runtime::backend::buffer::DeviceRef;
use crate::runtime::backend::mask::Mask;
use crate::runtime::backend::{Buffer, Index, Rotation};
use crate::runtime::state::KvBuffer;
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

/// Fills the end of a row of slots in a buffer.
const NO_SLOT: f32 = -1.0;

#[derive(Clone)]
pub struct Indexer {
    top_k: usize,
    has_interleaved_rope: bool,
    /// Whether a pending row attends to just what the committed row that it descends from did.
    pub serves_later_steps: bool,
    queries: Linear,
    keys: Linear,
    key_norm: RmsNorm,
    key_bias: Buffer,
    head_weights: Linear,
}

/// What one row attends to.
#[derive(Clone, Default)]
pub enum Choice {
    #[default]
    All,
    /// Ascending.
    Slots(Vec<usize>),
}

impl Indexer {
    pub fn load(weights: &WeightStore, spec: &IndexerSpec) -> Result<Self> {
        Ok(Self {
            top_k: spec.top_k,
            has_interleaved_rope: spec.has_interleaved_rope,
            serves_later_steps: spec.serves_later_steps,
            queries: linear(weights, &spec.queries)?,
            keys: linear(weights, &spec.keys)?,
            key_norm: norm(weights, &spec.key_norm)?,
            key_bias: Buffer::row(weights.backend, weights.floats(&spec.key_bias.name)?)?,
            head_weights: linear(weights, &spec.head_weights)?,
        })
    }

    /// A choice for each row.
    pub fn choose(
        &self,
        inputs: &Buffer,
        query_latents: &Buffer,
        angles: &Buffer,
        rows: &mut Rows,
    ) -> Result<Vec<Choice>> {
        let normed = self
            .key_norm
            .forward(&centred(&self.keys.forward(inputs)?)?)?;
        let keys = self.rotate(&normed.plus(&self.key_bias)?, angles)?;
        let choices = rows.for_each_sequence(|state, first, mask| {
            let cache = &mut state.kv_cache;
            let own = |all: &Buffer| all.narrow_rows(first, mask.rows);
            let keys = cache.index_keys.write(&own(&keys)?, mask.slots)?;
            if self.serves_later_steps && !mask.parents.is_empty() {
                return self.of_the_first_step(&mut cache.index_choices, mask, inputs.device());
            }
            let choices = if mask.slots <= self.top_k {
                vec![Choice::All; mask.rows]
            } else {
                let queries = self.queries.forward(&own(query_latents)?)?;
                let queries = self.rotate(&queries, &own(angles)?)?;
                self.best(&queries, &own(inputs)?, &keys, mask)?
            };
            if self.serves_later_steps {
                let rows = Choice::to_buffer(&choices, self.top_k, inputs.device())?;
                cache.index_choices.write(&rows, mask.slots)?;
            }
            Ok(choices)
        })?;
        Ok(choices.concat())
    }

    fn best(
        &self,
        queries: &Buffer,
        inputs: &Buffer,
        keys: &Buffer,
        mask: Mask,
    ) -> Result<Vec<Choice>> {
        let index = Index {
            queries,
            head_weights: &self.head_weights.forward(inputs)?,
            keys,
            seen: &|row| mask.of(row),
        };
        let best = self.keys.backend.best_slots(&index, self.top_k)?;
        Ok(best.into_iter().map(Choice::Slots).collect())
    }

    /// The engines give an MTP layer's later steps its first step's slots, and not even their own.
    fn of_the_first_step(
        &self,
        kept: &mut KvBuffer,
        mask: Mask,
        device: DeviceRef,
    ) -> Result<Vec<Choice>> {
        let unused = Choice::to_buffer(&vec![Choice::All; mask.rows], self.top_k, device)?;
        let kept = kept.write(&unused, mask.slots)?;
        let of_its_root = |row| {
            let (committed, _) = mask.path(row);
            let choice = Choice::from_buffer(&kept.narrow_rows(committed - 1, 1)?)?.remove(0);
            Ok(match choice {
                Choice::All => Choice::Slots((0..committed).collect()),
                slots => slots,
            })
        };
        (0..mask.rows).map(of_its_root).collect()
    }

    fn rotate(&self, heads: &Buffer, angles: &Buffer) -> Result<Buffer> {
        let how = Rotation::new(self.keys.weight.height(), self.has_interleaved_rope);
        self.keys.backend.rotate(heads, angles, how)
    }
}

/// Each row less its mean.
fn centred(rows: &Buffer) -> Result<Buffer> {
    let size = rows.columns();
    let all = |weight: f32| Buffer::row(rows.device(), vec![weight; size]);
    let means = rows.mix(size, &all((size as f32).recip())?)?;
    rows.plus(&means.mix(1, &all(-1.0)?)?)
}

impl Choice {
    /// Absent for all.
    pub fn count(&self) -> Option<usize> {
        match self {
            Self::All => None,
            Self::Slots(slots) => Some(slots.len()),
        }
    }

    /// A row for each choice, with no slots in it for all. An f32 holds any slot below 2^24.
    pub fn to_buffer(choices: &[Self], width: usize, device: DeviceRef) -> Result<Buffer> {
        let mut values = vec![NO_SLOT; choices.len() * width];
        for (row, choice) in values.chunks_mut(width).zip(choices) {
            if let Self::Slots(slots) = choice {
                for (value, slot) in row.iter_mut().zip(slots) {
                    *value = *slot as f32;
                }
            }
        }
        Buffer::new(device, [choices.len(), width], values)
    }

    pub fn from_buffer(choices: &Buffer) -> Result<Vec<Self>> {
        let of_row = |row: Vec<f32>| {
            let slots = row.iter().take_while(|slot| **slot != NO_SLOT);
            let slots: Vec<usize> = slots.map(|slot| *slot as usize).collect();
            if slots.is_empty() {
                Self::All
            } else {
                Self::Slots(slots)
            }
        };
        Ok(choices.to_rows()?.into_iter().map(of_row).collect())
    }
}

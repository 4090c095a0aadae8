//! DeepSeek's sparse attention: an indexer chooses the slots that each row attends to.

use candle_core::{Device, Tensor};

use super::batch::Rows;
use super::modules::{linear, norm};
use super::rope;
use crate::checkpoint::spec::IndexerSpec;
use crate::error::Result;
use crate::runtime::backend::cpu::index;
use crate::runtime::backend::mask::Mask;
use crate::runtime::state::KvBuffer;
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

/// Fills the end of a row of slots in a tensor.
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
    key_bias: Tensor,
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
            key_bias: Tensor::new(
                weights.floats(&spec.key_bias.name)?,
                weights.backend.device(),
            )?,
            head_weights: linear(weights, &spec.head_weights)?,
        })
    }

    /// A choice for each row.
    pub fn choose(
        &self,
        inputs: &Tensor,
        query_latents: &Tensor,
        angles: &Tensor,
        rows: &mut Rows,
    ) -> Result<Vec<Choice>> {
        let keys = self.keys.forward(inputs)?;
        let centred = keys.broadcast_sub(&keys.mean_keepdim(1)?)?;
        let normed = self.key_norm.forward(&centred)?;
        let keys = self.rotate(&normed.broadcast_add(&self.key_bias)?, angles)?;
        let choices = rows.for_each_sequence(|state, first, mask| {
            let cache = &mut state.kv_cache;
            let own = |all: &Tensor| all.narrow(0, first, mask.rows);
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
                let rows = Choice::to_tensor(&choices, self.top_k, inputs.device())?;
                cache.index_choices.write(&rows, mask.slots)?;
            }
            Ok(choices)
        })?;
        Ok(choices.concat())
    }

    fn best(
        &self,
        queries: &Tensor,
        inputs: &Tensor,
        keys: &Tensor,
        mask: Mask,
    ) -> Result<Vec<Choice>> {
        let queries = queries.to_vec2()?;
        let head_weights = self.head_weights.forward(inputs)?.to_vec2()?;
        let keys = keys.flatten_all()?.to_vec1()?;
        let seen = |row| mask.of(row);
        let best = index::best_slots(&queries, &head_weights, &keys, seen, self.top_k);
        Ok(best.into_iter().map(Choice::Slots).collect())
    }

    /// The engines give an MTP layer's later steps its first step's slots, and not even their own.
    fn of_the_first_step(
        &self,
        kept: &mut KvBuffer,
        mask: Mask,
        device: &Device,
    ) -> Result<Vec<Choice>> {
        let unused = Choice::to_tensor(&vec![Choice::All; mask.rows], self.top_k, device)?;
        let kept = kept.write(&unused, mask.slots)?;
        let of_its_root = |row| {
            let (committed, _) = mask.path(row);
            let choice = Choice::from_tensor(&kept.narrow(0, committed - 1, 1)?)?.remove(0);
            Ok(match choice {
                Choice::All => Choice::Slots((0..committed).collect()),
                slots => slots,
            })
        };
        (0..mask.rows).map(of_its_root).collect()
    }

    fn rotate(&self, heads: &Tensor, angles: &Tensor) -> Result<Tensor> {
        let size = self.keys.weight.height();
        rope::rotate(
            self.keys.backend,
            heads,
            angles,
            size,
            self.has_interleaved_rope,
        )
    }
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
    pub fn to_tensor(choices: &[Self], width: usize, device: &Device) -> Result<Tensor> {
        let mut values = vec![NO_SLOT; choices.len() * width];
        for (row, choice) in values.chunks_mut(width).zip(choices) {
            if let Self::Slots(slots) = choice {
                for (value, slot) in row.iter_mut().zip(slots) {
                    *value = *slot as f32;
                }
            }
        }
        Ok(Tensor::from_vec(values, (choices.len(), width), device)?)
    }

    pub fn from_tensor(choices: &Tensor) -> Result<Vec<Self>> {
        let of_row = |row: Vec<f32>| {
            let slots = row.iter().take_while(|slot| **slot != NO_SLOT);
            let slots: Vec<usize> = slots.map(|slot| *slot as usize).collect();
            if slots.is_empty() {
                Self::All
            } else {
                Self::Slots(slots)
            }
        };
        Ok(choices.to_vec2()?.into_iter().map(of_row).collect())
    }
}

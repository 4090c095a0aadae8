//! Pools the tokens of a sequence into entries, on the host.

use crate::checkpoint::spec::{CompressorSpec, RopeSpec};
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::backend::mask::Mask;
use crate::runtime::layers::modules::{linears, norm};
use crate::runtime::layers::rope;
use crate::runtime::state::KvBuffer;
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

#[derive(Clone)]
pub struct Compressor {
    ratio: usize,
    /// Of an entry.
    pub size: usize,
    projections: [Linear; 2],
    position_bias: Vec<f32>,
    norm: RmsNorm,
}

impl Compressor {
    pub fn load(weights: &WeightStore, spec: &CompressorSpec) -> Result<Self> {
        Ok(Self {
            ratio: spec.ratio,
            size: spec.norm.size.size,
            projections: linears(weights, &spec.projections)?,
            position_bias: weights.floats(&spec.position_bias.name)?,
            norm: norm(weights, &spec.norm)?,
        })
    }

    /// Each token's values, and then their logits.
    pub fn project(&self, inputs: &Buffer) -> Result<Buffer> {
        let both = Linear::forward_each(self.projections.each_ref(), inputs)?;
        Buffer::join_columns(&both)
    }

    /// For each of a sequence's new rows, the entry that it completes, or else zeros.
    pub fn entries(
        &self,
        projected: &Buffer,
        kept: &mut KvBuffer,
        mask: Mask,
        rope: RopeSpec,
    ) -> Result<Buffer> {
        let kept = kept.write(projected, mask.slots)?;
        let reach = self.ratio * self.projections[0].weight.height() / self.size;
        let mut entries = vec![0.0; mask.rows * self.size];
        let mut first_positions = Vec::new();
        for (row, entry) in entries.chunks_mut(self.size).enumerate() {
            let length = mask.position(row) + 1;
            first_positions.push(length.saturating_sub(self.ratio));
            if length.is_multiple_of(self.ratio) {
                let slots: Vec<usize> = mask.lineage(row).take(reach).collect();
                self.pool(&kept.pick(&slots)?.to_rows()?, entry);
            }
        }
        let backend = self.projections[0].backend;
        let entries = Buffer::new(backend, [mask.rows, self.size], entries)?;
        let angles = rope::angles(rope, &first_positions, backend)?;
        backend.rotate(
            &self.norm.forward(&entries)?,
            &angles,
            rope::on_the_end(self.size, rope),
        )
    }

    /// The slots of the entries that a row may see, ascending.
    pub fn slots(&self, mask: Mask, row: usize) -> Vec<usize> {
        let (committed, pending) = mask.path(row);
        let lineage = (0..committed).chain(pending);
        lineage.skip(self.ratio - 1).step_by(self.ratio).collect()
    }

    /// `tokens` go back from the entry's last. Those beyond its own give their first halves.
    fn pool(&self, tokens: &[Vec<f32>], entry: &mut [f32]) {
        let width = tokens[0].len() / 2;
        for (channel, pooled) in entry.iter_mut().enumerate() {
            let terms = tokens.iter().enumerate().map(|(back, token)| {
                let column = channel + width - self.size * (1 + back / self.ratio);
                let place = self.ratio - 1 - back % self.ratio;
                let bias = self.position_bias[place * width + column];
                (token[column], token[width + column] + bias)
            });
            let peak = terms
                .clone()
                .map(|(_, logit)| logit)
                .fold(f32::MIN, f32::max);
            let mut total = 0.0;
            for (value, logit) in terms {
                let weight = (logit - peak).exp();
                total += weight;
                *pooled += weight * value;
            }
            *pooled /= total;
        }
    }
}

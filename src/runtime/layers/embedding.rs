//! From the rows that a language model looks up for its tokens to the input of its layers.

use std::f32::consts::FRAC_1_SQRT_2;

use super::batch::Batch;
use super::modules::{linear, norm};
use crate::checkpoint::spec::{self, Activation, EmbeddingSpec, PerLayerEmbedding};
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::weights::{Linear, RmsNorm, Table, WeightStore};

#[derive(Clone)]
pub struct Embedder {
    scale: f32,
    per_layer: Option<(Table, PerLayerInputs)>,
}

#[derive(Clone)]
struct PerLayerInputs {
    size: usize,
    projection: Linear,
    norm: RmsNorm,
}

/// The sublayer that takes its layer's input.
#[derive(Clone)]
pub struct PerLayerGate {
    gate: Linear,
    activation: Activation,
    output: Linear,
}

impl Embedder {
    pub fn load(weights: &WeightStore, spec: &EmbeddingSpec) -> Result<Self> {
        let per_layer = |own: &PerLayerEmbedding| -> Result<_> {
            Ok((
                weights.table(&own.table.name)?,
                PerLayerInputs::load(weights, own)?,
            ))
        };
        Ok(Self {
            scale: spec.scale,
            per_layer: spec.per_layer.as_deref().map(per_layer).transpose()?,
        })
    }

    /// `rows` are those of `tokens` in the embedding. Returns the first residual.
    pub fn forward(&self, tokens: &[u32], rows: Buffer, batch: &mut Batch) -> Result<Buffer> {
        let embedded = rows.scaled(self.scale)?;
        if let Some((table, inputs)) = &self.per_layer {
            inputs.carry(
                &embedded,
                table.rows(inputs.projection.backend, tokens)?,
                batch,
            )?;
        }
        Ok(embedded)
    }
}

impl PerLayerInputs {
    fn load(weights: &WeightStore, spec: &PerLayerEmbedding) -> Result<Self> {
        Ok(Self {
            size: spec.norm.size.size,
            projection: linear(weights, &spec.projection)?,
            norm: norm(weights, &spec.norm)?,
        })
    }

    /// `rows` are the tokens' own, in the per-layer table.
    fn carry(&self, embedded: &Buffer, rows: Buffer, batch: &mut Batch) -> Result<()> {
        let root = |size: usize| (size as f32).sqrt();
        let projected = self.projection.forward(embedded)?;
        let normed = self
            .norm
            .forward(&projected.scaled(root(embedded.columns()).recip())?)?;
        let sums = normed.plus(&rows.scaled(root(self.size))?)?;
        let inputs = sums.scaled(FRAC_1_SQRT_2)?;
        for layer in 0..inputs.columns() / self.size {
            let own = inputs.narrow_columns(layer * self.size, self.size)?;
            batch.carried.insert(input_name(layer), own.copy()?);
        }
        Ok(())
    }
}

impl PerLayerGate {
    pub fn load(weights: &WeightStore, spec: &spec::PerLayerGate) -> Result<Self> {
        Ok(Self {
            gate: linear(weights, &spec.gate)?,
            activation: spec.activation,
            output: linear(weights, &spec.output)?,
        })
    }

    pub fn forward(&self, layer: usize, residual: &Buffer, batch: &mut Batch) -> Result<Buffer> {
        let input = batch.carried.remove(&input_name(layer));
        let input = input.expect("a pass begins by giving every layer its input");
        let gate = self.gate.forward(residual)?;
        self.output.forward(&gate.glu(self.activation, &input)?)
    }
}

fn input_name(layer: usize) -> String {
    format!("input.{layer}")
}

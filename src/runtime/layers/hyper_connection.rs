//! Hyper-connections: a row of the residual holds several streams, one after another. Their few
//! weights are worked out on the host.

use crate::checkpoint::spec::HyperConnectionSpec;
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::backend::elementwise::sigmoid;
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub struct HyperConnection {
    streams: usize,
    projection: Linear,
    bias: Vec<f32>,
    scales: Vec<f32>,
    norm_epsilon: f32,
    epsilon: f32,
    sinkhorn_iterations: usize,
}

impl HyperConnection {
    pub fn load(weights: &WeightStore, spec: &Option<HyperConnectionSpec>) -> Result<Option<Self>> {
        let Some(spec) = spec else {
            return Ok(None);
        };
        Ok(Some(Self {
            streams: spec.streams,
            projection: weights.place(weights.weight(&spec.projection.name)?)?,
            bias: weights.floats(&spec.bias.name)?,
            scales: weights.floats(&spec.scales.name)?,
            norm_epsilon: spec.norm_epsilon,
            epsilon: spec.epsilon,
            sinkhorn_iterations: spec.sinkhorn_iterations,
        }))
    }

    /// The weighted sum of each row's streams.
    pub fn collapse(&self, residual: &Buffer) -> Result<Buffer> {
        self.read(residual, &self.logits(residual)?)
    }

    /// The residual after a sublayer. An embedding enters as every stream.
    pub fn around(
        &self,
        residual: &Buffer,
        sublayer: impl FnOnce(&Buffer) -> Result<Buffer>,
    ) -> Result<Buffer> {
        let copies = self.projection.weight.columns() / residual.columns();
        let residual = &Buffer::join_columns(&vec![residual; copies])?;
        let logits = self.logits(residual)?;
        let outputs = sublayer(&self.read(residual, &logits)?)?;

        let mut weights = Vec::new();
        for logits in &logits {
            let (written, mixed) = logits[self.streams..].split_at(self.streams);
            let mixing = self.sinkhorn(mixed);
            for (stream, logit) in written.iter().enumerate() {
                weights.extend(mixing.iter().skip(stream).step_by(self.streams));
                weights.push(2.0 * sigmoid(*logit));
            }
        }
        let parts = self.streams + 1;
        let weights = Buffer::new(
            residual.device(),
            [logits.len(), self.streams * parts],
            weights,
        )?;
        Buffer::join_columns(&[residual, &outputs])?.mix(parts, &weights)
    }

    /// For each row, one for reading each stream, one for writing to it, and a matrix for mixing.
    fn logits(&self, residual: &Buffer) -> Result<Vec<Vec<f32>>> {
        let backend = self.projection.backend;
        let ones = Buffer::row(backend, vec![1.0; residual.columns()])?;
        let projected = residual.map_chunks(|rows| {
            let normed = backend.normalise(rows, &ones, self.norm_epsilon)?;
            self.projection.forward(&normed)
        })?;
        let mut logits: Vec<Vec<f32>> = projected.to_rows()?;
        for (index, logit) in logits.iter_mut().flat_map(|row| row.iter_mut().enumerate()) {
            *logit = *logit * self.scales[(index / self.streams).min(2)] + self.bias[index];
        }
        Ok(logits)
    }

    fn read(&self, residual: &Buffer, logits: &[Vec<f32>]) -> Result<Buffer> {
        let logits = logits.iter().flat_map(|row| &row[..self.streams]);
        let shares = logits.map(|logit| sigmoid(*logit) + self.epsilon).collect();
        let shares = Buffer::new(residual.device(), [residual.rows(), self.streams], shares)?;
        residual.mix(self.streams, &shares)
    }

    /// A matrix whose rows and columns each add up to 1: a row for each stream that is read, and a
    /// column for each that is written.
    fn sinkhorn(&self, logits: &[f32]) -> Vec<f32> {
        let size = self.streams;
        let mut matrix = Vec::with_capacity(logits.len());
        for row in logits.chunks(size) {
            let peak = row.iter().copied().fold(f32::MIN, f32::max);
            let weights = row.iter().map(|logit| (logit - peak).exp());
            let total: f32 = weights.clone().sum();
            matrix.extend(weights.map(|weight| weight / total + self.epsilon));
        }
        // The softmax has done the first iteration's rows.
        for half in 1..2 * self.sinkhorn_iterations {
            let (between_lines, along) = if half % 2 == 1 { (1, size) } else { (size, 1) };
            for line in 0..size {
                let places = (0..size).map(|place| line * between_lines + place * along);
                let total: f32 = places.clone().map(|place| matrix[place]).sum();
                places.for_each(|place| matrix[place] /= total + self.epsilon);
            }
        }
        matrix
    }
}

/// What a head taps of a residual: the mean of its streams, of which there may be only one.
pub fn mean_of_streams(residual: &Buffer, hidden: usize) -> Result<Buffer> {
    let streams = residual.columns() / hidden;
    if streams == 1 {
        return Ok(residual.clone());
    }
    let shares = vec![(streams as f32).recip(); streams];
    residual.mix(streams, &Buffer::row(residual.device(), shares)?)
}

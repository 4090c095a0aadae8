//! Hyper-connections: a row of the residual holds several streams, one after another. They are
//! weighted and mixed on the host.

use candle_core::Tensor;

use crate::checkpoint::spec::HyperConnectionSpec;
use crate::error::Result;
use crate::runtime::rows;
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
    pub fn collapse(&self, residual: &Tensor) -> Result<Tensor> {
        self.read(residual, &self.logits(residual)?)
    }

    /// The residual after a sublayer. An embedding enters as every stream.
    pub fn around(
        &self,
        residual: &Tensor,
        sublayer: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let copies = self.projection.weight.columns() / residual.dim(1)?;
        let residual = &Tensor::cat(&vec![residual; copies], 1)?;
        let logits = self.logits(residual)?;
        let outputs = sublayer(&self.read(residual, &logits)?)?;

        let hidden = outputs.dim(1)?;
        let mut values = Vec::with_capacity(residual.elem_count());
        for (row, logits) in logits.iter().enumerate() {
            let streams: Vec<f32> = residual.get(row)?.to_vec1()?;
            let output: Vec<f32> = outputs.get(row)?.to_vec1()?;
            let (written, mixed) = logits[self.streams..].split_at(self.streams);
            let mixing = self.sinkhorn(mixed);
            for (stream, logit) in written.iter().enumerate() {
                let shares = mixing.iter().skip(stream).step_by(self.streams).copied();
                let terms = streams.chunks(hidden).zip(shares);
                let result = (&output[..], 2.0 * sigmoid(*logit));
                values.extend(weighted_sum(hidden, terms.chain([result])));
            }
        }
        Ok(Tensor::from_vec(
            values,
            residual.shape(),
            residual.device(),
        )?)
    }

    /// For each row, one for reading each stream, one for writing to it, and a matrix for mixing.
    fn logits(&self, residual: &Tensor) -> Result<Vec<Vec<f32>>> {
        let backend = self.projection.backend;
        let ones = Tensor::ones_like(&residual.narrow(0, 0, 1)?)?;
        let projected = rows::map_chunks(residual, |rows| {
            let normed = backend.normalise(rows, &ones, self.norm_epsilon)?;
            self.projection.forward(&normed)
        })?;
        let mut logits: Vec<Vec<f32>> = projected.to_vec2()?;
        for (index, logit) in logits.iter_mut().flat_map(|row| row.iter_mut().enumerate()) {
            *logit = *logit * self.scales[(index / self.streams).min(2)] + self.bias[index];
        }
        Ok(logits)
    }

    fn read(&self, residual: &Tensor, logits: &[Vec<f32>]) -> Result<Tensor> {
        let hidden = residual.dim(1)? / self.streams;
        let mut values = Vec::with_capacity(logits.len() * hidden);
        for (row, logits) in logits.iter().enumerate() {
            let streams: Vec<f32> = residual.get(row)?.to_vec1()?;
            let shares = logits.iter().map(|logit| sigmoid(*logit) + self.epsilon);
            values.extend(weighted_sum(hidden, streams.chunks(hidden).zip(shares)));
        }
        Ok(Tensor::from_vec(
            values,
            (logits.len(), hidden),
            residual.device(),
        )?)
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
pub fn mean_of_streams(residual: &Tensor, hidden: usize) -> Result<Tensor> {
    let streams = residual.dim(1)? / hidden;
    if streams == 1 {
        return Ok(residual.clone());
    }
    let mut sum = residual.narrow(1, 0, hidden)?;
    for stream in 1..streams {
        sum = (sum + residual.narrow(1, stream * hidden, hidden)?)?;
    }
    Ok((sum / streams as f64)?)
}

fn weighted_sum<'a>(size: usize, terms: impl Iterator<Item = (&'a [f32], f32)>) -> Vec<f32> {
    let mut sums = vec![0.0; size];
    for (values, weight) in terms {
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum += weight * value;
        }
    }
    sums
}

fn sigmoid(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}

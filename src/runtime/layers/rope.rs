//! Rotary position embedding: the angle by which each pair of a head's values turns.

use std::f64::consts::TAU;

use candle_core::Tensor;

use crate::checkpoint::{Block, RopeScaling};
use crate::error::Result;
use crate::runtime::backend::BackendRef;
use crate::runtime::state::Segment;

#[derive(Clone)]
pub struct Rope {
    on: BackendRef,
    head_size: usize,
    pub scaling: Option<RopeScaling>,
    pub base: f64,
    frequencies: Vec<f32>,
}

impl Rope {
    pub fn new(on: BackendRef, block: &Block) -> Self {
        let unset = Self {
            on,
            head_size: block.head_dim,
            scaling: None,
            base: 0.0,
            frequencies: Vec::new(),
        };
        unset.with(block.rope_theta, block.rope_scaling)
    }

    pub fn with(&self, base: f64, scaling: Option<RopeScaling>) -> Self {
        let mut rope = Self {
            base,
            scaling,
            ..self.clone()
        };
        let frequencies = (0..self.head_size / 2).map(|pair| rope.frequency(pair) as f32);
        rope.frequencies = frequencies.collect();
        rope
    }

    fn frequency(&self, pair: usize) -> f64 {
        let (base, size) = (self.base, self.head_size as f64);
        let plain = base.powf(-2.0 * pair as f64 / size);
        let (factor, slowed) = match self.scaling {
            None => return plain,
            Some(RopeScaling::Linear { factor }) => (factor, 1.0),
            Some(RopeScaling::Llama3 {
                factor,
                original_positions,
                slow_turns,
                fast_turns,
            }) => {
                let turns = plain * original_positions / TAU;
                (factor, (fast_turns - turns) / (fast_turns - slow_turns))
            }
            Some(RopeScaling::Yarn(yarn)) => {
                let pair_with =
                    |turns: f64| size / 2.0 * (yarn.original_positions / (turns * TAU)).log(base);
                let (mut fast, mut slow) = (pair_with(yarn.fast_turns), pair_with(yarn.slow_turns));
                if yarn.whole_bounds {
                    (fast, slow) = (fast.floor(), slow.ceil());
                }
                let (fast, slow) = (fast.max(0.0), slow.min(size - 1.0));
                let span = if fast == slow { 0.001 } else { slow - fast };
                (yarn.factor, (pair as f64 - fast) / span)
            }
        };
        let slowed = slowed.clamp(0.0, 1.0);
        plain * (1.0 - slowed + slowed / factor)
    }

    /// For each new row, the cosines and then the sines, worked out in `f32` as transformers does.
    pub fn angles(&self, batch: &[Segment]) -> Result<Tensor> {
        let gain = match self.scaling {
            Some(RopeScaling::Yarn(yarn)) => yarn.gain as f32,
            _ => 1.0,
        };
        let mut values = Vec::new();
        for position in batch.iter().flat_map(|segment| &segment.positions) {
            let angles = self.frequencies.iter().map(|f| *position as f32 * f);
            values.extend(angles.clone().map(|angle| angle.cos() * gain));
            values.extend(angles.map(|angle| angle.sin() * gain));
        }
        let shape = (values.len() / self.head_size, self.head_size);
        Ok(Tensor::from_vec(values, shape, self.on.device())?)
    }
}

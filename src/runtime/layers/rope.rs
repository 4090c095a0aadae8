//! Rotary position embedding: the angle by which each pair of a head's values turns.

use std::f64::consts::TAU;

use crate::checkpoint::spec::{RopeScaling, RopeSpec};
use crate::error::Result;
use crate::runtime::backend::{BackendRef, Buffer, Rotation};

/// For each position, the cosines and then the sines, worked out in `f32` as transformers does.
pub fn angles(rope: RopeSpec, positions: &[usize], backend: BackendRef) -> Result<Buffer> {
    let gain = match rope.scaling {
        Some(RopeScaling::Yarn(yarn)) => yarn.gain as f32,
        _ => 1.0,
    };
    let frequencies: Vec<f32> = (0..rope.size / 2)
        .map(|pair| frequency(rope, pair) as f32)
        .collect();
    let mut values = Vec::new();
    for position in positions {
        let angles = frequencies.iter().map(|f| *position as f32 * f);
        values.extend(angles.clone().map(|angle| angle.cos() * gain));
        values.extend(angles.map(|angle| angle.sin() * gain));
    }
    Buffer::new(backend, [positions.len(), rope.size], values)
}

/// DeepSeek V4's RoPE turns neighbouring values at the end of each head.
pub fn on_the_end(head_size: usize, rope: RopeSpec) -> Rotation {
    Rotation::new(head_size, true).at_the_end(rope.size)
}

fn frequency(rope: RopeSpec, pair: usize) -> f64 {
    let base = rope.base;
    let size = rope.size as f64;
    let plain = base.powf(-2.0 * pair as f64 / size);
    let (factor, slowed) = match rope.scaling {
        None => return plain,
        Some(RopeScaling::Linear { factor }) => (factor, 1.0),
        Some(RopeScaling::Proportional { share, factor }) => {
            let turns = pair < (share * size) as usize / 2;
            return if turns { plain / factor } else { 0.0 };
        }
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
            let mut fast = pair_with(yarn.fast_turns).max(0.0);
            let mut slow = pair_with(yarn.slow_turns).min(size - 1.0);
            if yarn.whole_bounds {
                fast = fast.floor();
                slow = slow.ceil();
            }
            let span = if fast == slow { 0.001 } else { slow - fast };
            (yarn.factor, (pair as f64 - fast) / span)
        }
    };
    let slowed = slowed.clamp(0.0, 1.0);
    plain * (1.0 - slowed + slowed / factor)
}

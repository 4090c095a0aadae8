//! Rotary position embedding.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RopeSpec {
    /// How many values at the start of a head are rotated.
    pub size: usize,
    pub base: f64,
    pub scaling: Option<RopeScaling>,
}

impl RopeSpec {
    /// For attention that knows no positions.
    pub const NONE: Self = Self {
        size: 0,
        base: 1.0,
        scaling: None,
    };
}

/// How RoPE's frequencies are lowered for a longer context. Bounds are given in the turns that a
/// frequency makes over the original context: slower ones are divided by `factor`, faster ones kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RopeScaling {
    Linear {
        factor: f64,
    },
    Llama3 {
        factor: f64,
        original_positions: f64,
        slow_turns: f64,
        fast_turns: f64,
    },
    Yarn(Yarn),
    /// Only this share of the frequencies turn at all, the fastest ones.
    Proportional {
        share: f64,
        factor: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Yarn {
    pub factor: f64,
    pub original_positions: f64,
    pub slow_turns: f64,
    pub fast_turns: f64,
    /// Whether the bounds are moved outwards to whole frequencies.
    pub whole_bounds: bool,
    /// What queries and keys are both multiplied by.
    pub gain: f64,
    /// What latent attention also multiplies them by, in the part that is not rotated too.
    pub latent_gain: f64,
}

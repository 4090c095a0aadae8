//! iRoPE: how Llama 4's attention differs from Llama 3's.

/// Where there is RoPE, it turns neighbouring values of a head.
#[derive(Clone, Copy, Debug, Default)]
pub struct Irope {
    /// Positions are cut into chunks of this many, and a row sees only its own.
    pub chunk: Option<usize>,
    /// Of a norm with no scale, which each head of the queries and keys goes through after RoPE.
    pub qk_norm_epsilon: Option<f32>,
    pub temperature: Option<Temperature>,
}

/// Queries grow with the logarithm of their position, in steps.
#[derive(Clone, Copy, Debug)]
pub struct Temperature {
    /// In each step.
    pub positions: usize,
    pub scale: f32,
}

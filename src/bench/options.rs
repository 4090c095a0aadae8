//! What a benchmark is asked to do.

use std::path::PathBuf;

use crate::trial::PromptSet;

pub struct Options {
    /// Ascending, and at least one.
    pub concurrencies: Vec<usize>,
    pub repeats: usize,
    pub most_prompts: usize,
    pub adaptive: Option<AdaptiveOptions>,
    pub stated_hardware: Option<String>,
}

pub struct AdaptiveOptions {
    /// The longest chain.
    pub longest: usize,
    pub thresholds: Vec<f32>,
    /// The built-in set if absent.
    pub training_prompts: Option<PromptSet>,
    /// Where the predictor is read from, or else saved. In the user's cache if absent.
    pub predictor: Option<PathBuf>,
}

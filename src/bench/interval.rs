//! Intervals for ratios of timed quantities. Each distinct prompt counts once, however often it ran.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::trial::statistics::{Estimate, rounded};
use crate::trial::student;

/// Student's t assumes a symmetric spread, and the times of prompts are skewed. Aiming at this
/// share of misses keeps the real share near 5% with only a few prompts.
const NOMINAL_MISSES: f64 = 0.035;
/// A factor of 1,000, beyond which a bound says nothing and could overflow.
const WIDEST_MARGIN: f64 = 6.9;

/// A measured value and its 95% interval. The bounds are null where the run gives no interval, as
/// with one prompt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Figure {
    pub mean: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

/// What one request adds to the numerator and the denominator of a ratio.
#[derive(Clone, Copy)]
pub struct Sample {
    pub batch: usize,
    pub prompt: usize,
    pub parts: [f64; 2],
}

/// A ratio of sums, with the half-width of its interval as a logarithm.
#[derive(Clone, Copy)]
pub struct Ratio {
    mean: f64,
    margin: Option<f64>,
}

impl Ratio {
    /// Absent with no samples. `tried` is the number of candidates of which this was the best.
    pub fn of(samples: &[Sample], tried: usize) -> Option<Self> {
        let [by_prompt, by_batch] = weighted_sums(samples);
        let [above, below] = total(&by_prompt);
        let misses = NOMINAL_MISSES / tried as f64;
        // Prompts differ, and so do batches: their requests share the machine's noise.
        let across_batches = margin(&by_batch, misses).unwrap_or(0.0);
        (below > 0.0).then(|| Self {
            mean: above / below,
            margin: margin(&by_prompt, misses).map(|margin| margin.max(across_batches)),
        })
    }

    /// This value, with the wider of the two intervals.
    pub fn at_least_as_wide_as(self, other: Self) -> Self {
        let margin = self
            .margin
            .map(|ours| ours.max(other.margin.unwrap_or(0.0)));
        Self { margin, ..self }
    }

    /// The lower bound is `stretch` times as far away as the upper one.
    pub fn figure(self, stretch: f64) -> Figure {
        let bound = |side: f64| {
            let margin = (side * self.margin?).clamp(-WIDEST_MARGIN, WIDEST_MARGIN);
            Some(rounded(self.mean * margin.exp()))
        };
        Figure {
            mean: rounded(self.mean),
            low: bound(-stretch),
            high: bound(1.0),
        }
    }
}

/// The sums of each prompt and of each batch, where a prompt's samples together weigh one.
pub fn weighted_sums(samples: &[Sample]) -> [Vec<[f64; 2]>; 2] {
    let size = |index: fn(&Sample) -> usize| samples.iter().map(index).max().map_or(0, |n| n + 1);
    let mut uses = vec![0.0; size(|sample| sample.prompt)];
    for sample in samples {
        uses[sample.prompt] += 1.0;
    }
    let mut sums = [uses.len(), size(|sample| sample.batch)].map(|size| vec![[0.0; 2]; size]);
    for sample in samples {
        for (sums, index) in sums.iter_mut().zip([sample.prompt, sample.batch]) {
            sums[index][0] += sample.parts[0] / uses[sample.prompt];
            sums[index][1] += sample.parts[1] / uses[sample.prompt];
        }
    }
    for sums in &mut sums {
        sums.retain(|sum| *sum != [0.0; 2]);
    }
    sums
}

pub fn total(units: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|part| units.iter().map(|unit| unit[part]).sum())
}

/// By the jackknife on the logarithm of the ratio. Absent with fewer than two units.
fn margin(units: &[[f64; 2]], misses: f64) -> Option<f64> {
    if units.len() < 2 {
        return None;
    }
    let [above, below] = total(units);
    let count = units.len() as f64;
    let without = |[a, b]: &[f64; 2]| ((above - a) / (below - b)).ln();
    let centre = units.iter().map(without).sum::<f64>() / count;
    let squares: f64 = units.iter().map(|u| (without(u) - centre).powi(2)).sum();
    // A few long prompts among short ones are as little evidence as a few prompts.
    let weight = |[a, b]: &[f64; 2]| (a / above + b / below) / 2.0;
    let effective = 1.0 / units.iter().map(|u| weight(u).powi(2)).sum::<f64>();
    let error = (squares * (count - 1.0) / count).sqrt();
    Some((student::quantile((effective - 1.0).max(1.0), misses) * error).min(WIDEST_MARGIN))
}

impl Figure {
    pub fn alone(mean: f64) -> Self {
        Self {
            mean: rounded(mean),
            low: None,
            high: None,
        }
    }

    pub fn interval(self) -> Option<Estimate> {
        Some(Estimate {
            mean: self.mean,
            low: self.low?,
            high: self.high?,
        })
    }

    /// `change` must be increasing.
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        let change = |value| rounded(change(value));
        Self {
            mean: change(self.mean),
            low: self.low.map(change),
            high: self.high.map(change),
        }
    }
}

impl From<Estimate> for Figure {
    fn from(Estimate { mean, low, high }: Estimate) -> Self {
        let low = Some(low);
        let high = Some(high);
        Self { mean, low, high }
    }
}

/// For a chart, which draws a figure that has no interval as a point.
impl From<Figure> for Estimate {
    fn from(figure: Figure) -> Self {
        let [mean, low, high] = [figure.mean; 3];
        figure.interval().unwrap_or(Self { mean, low, high })
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.interval() {
            Some(estimate) => estimate.fmt(f),
            None => write!(f, "{:.2}", self.mean),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figure(prompts: &[usize], tried: usize) -> Figure {
        let sample = |(batch, prompt): (usize, &usize)| Sample {
            batch,
            prompt: *prompt,
            parts: [[12.0, 15.0, 17.0, 20.0][*prompt], 10.0],
        };
        let samples: Vec<Sample> = prompts.iter().enumerate().map(sample).collect();
        Ratio::of(&samples, tried).unwrap().figure(1.0)
    }

    #[test]
    fn a_prompt_that_runs_again_changes_neither_the_value_nor_its_interval() {
        let once = figure(&[0, 1, 2, 3], 1);
        assert_eq!(once.mean, 1.6);
        assert_eq!(figure(&[0, 1, 2, 3, 3, 3, 3, 0, 1], 1), once);
        assert_eq!(figure(&[2; 6], 1), Figure::alone(1.7));
    }

    #[test]
    fn the_best_of_several_has_a_wider_interval() {
        let [only, best] = [1, 8].map(|tried| figure(&[0, 1, 2, 3], tried));
        assert!(best.low < only.low && best.high > only.high);
    }
}

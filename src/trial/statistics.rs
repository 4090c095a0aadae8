//! Acceptance lengths and agreements with 95% intervals. Steps within a prompt are not independent,
//! so the prompt is the unit: these are ratio estimates with Student's t on the prompts' residuals.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::student;

/// What one prompt contributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// Verify steps.
    pub steps: usize,
    /// Tokens that those steps emitted, the target's own included.
    pub tokens: usize,
}

/// A value and its 95% interval across prompts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // Adding zero turns -0.00 into 0.00.
        let [mean, low, high] =
            [self.mean, self.low, self.high].map(|v| (v * 100.0).round() / 100.0 + 0.0);
        write!(f, "{mean:.2} ({low:.2} to {high:.2})")
    }
}

impl Estimate {
    /// For a quantity that cannot be below `least`.
    pub fn at_least(self, least: f64) -> Self {
        Self {
            low: self.low.max(least),
            ..self
        }
    }

    /// For a share, or a difference of two.
    pub fn in_percent(self, unit: &str) -> String {
        let [mean, low, high] = [self.mean, self.low, self.high].map(|v| (v * 100.0).round() + 0.0);
        format!("{mean}{unit} ({low} to {high})")
    }
}

impl Tally {
    /// Counts guesses as steps and right ones as tokens, so that their ratio is the agreement.
    pub fn of_guesses(hits: &[bool]) -> Self {
        Self {
            steps: hits.len(),
            tokens: hits.iter().filter(|hit| **hit).count(),
        }
    }

    pub fn of(accepted: &[usize]) -> Self {
        Self {
            steps: accepted.len(),
            tokens: accepted.len() + accepted.iter().sum::<usize>(),
        }
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, tally| Self {
            steps: sum.steps + tally.steps,
            tokens: sum.tokens + tally.tokens,
        })
    }
}

/// Tokens for each step, over all the prompts. Absent with fewer than two.
pub fn pooled(tallies: &[Tally]) -> Option<Estimate> {
    quotient(&parts(tallies))
}

/// The share of all the guesses that were right.
pub fn share(tallies: &[Tally]) -> f64 {
    let (guesses, hits) = tallies.iter().fold((0, 0), |(guesses, hits), t| {
        (guesses + t.steps, hits + t.tokens)
    });
    rounded(hits as f64 / guesses.max(1) as f64)
}

/// As `share`, with its interval.
pub fn estimated_share(tallies: &[Tally]) -> Option<Estimate> {
    pooled(tallies).map(|share| Estimate {
        low: share.low.max(0.0),
        high: share.high.min(1.0),
        ..share
    })
}

/// Every verify step emits the target's own token, so the interval stops at 1.
pub fn acceptance_length(tallies: &[Tally]) -> Option<Estimate> {
    pooled(tallies).map(|length| length.at_least(1.0))
}

/// The sum of the units' first parts over the sum of their second. Absent with fewer than two.
pub fn quotient(units: &[[f64; 2]]) -> Option<Estimate> {
    let (mean, residuals) = ratio(units);
    estimate(mean, &residuals)
}

/// How much longer `first` accepts than `second`, on the same prompts in the same order.
pub fn paired_difference(first: &[Tally], second: &[Tally]) -> Option<Estimate> {
    let (lead, residuals) = difference(first, second);
    estimate(lead, &residuals)
}

/// The one-sided p-value of a paired t-test: how often `first` would lead by as much through the
/// choice of prompts alone, if it were no better than `second`.
pub fn chance_of_a_lead(first: &[Tally], second: &[Tally]) -> f64 {
    let (lead, residuals) = difference(first, second);
    if residuals.len() < 2 || lead.is_nan() || lead <= 0.0 {
        return 1.0;
    }
    student::tail(lead / standard_error(&residuals), residuals.len() - 1)
}

fn difference(first: &[Tally], second: &[Tally]) -> (f64, Vec<f64>) {
    let (a, a_residuals) = ratio(&parts(first));
    let (b, b_residuals) = ratio(&parts(second));
    let residuals = a_residuals.iter().zip(b_residuals).map(|(a, b)| a - b);
    (a - b, residuals.collect())
}

fn standard_error(residuals: &[f64]) -> f64 {
    let squares: f64 = residuals.iter().map(|residual| residual * residual).sum();
    let count = residuals.len() as f64;
    (squares * count / (count - 1.0)).sqrt()
}

/// To four places, which keeps records readable.
pub fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

fn parts(tallies: &[Tally]) -> Vec<[f64; 2]> {
    let parts = |tally: &Tally| [tally.tokens as f64, tally.steps as f64];
    tallies.iter().map(parts).collect()
}

fn ratio(units: &[[f64; 2]]) -> (f64, Vec<f64>) {
    let total: f64 = units.iter().map(|[_, below]| below).sum();
    let mean = units.iter().map(|[above, _]| above).sum::<f64>() / total;
    let residual = |[above, below]: &[f64; 2]| (above - mean * below) / total;
    (mean, units.iter().map(residual).collect())
}

fn estimate(mean: f64, residuals: &[f64]) -> Option<Estimate> {
    let freedom = residuals
        .len()
        .checked_sub(1)
        .filter(|freedom| *freedom > 0)?;
    let margin = student::quantile(freedom as f64, 0.05) * standard_error(residuals);
    mean.is_finite().then(|| Estimate {
        mean: rounded(mean),
        low: rounded(mean - margin),
        high: rounded(mean + margin),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tallies(tokens: &[usize]) -> Vec<Tally> {
        let tally = |tokens: &usize| Tally {
            steps: 10,
            tokens: *tokens,
        };
        tokens.iter().map(tally).collect()
    }

    #[test]
    fn with_equal_steps_it_is_the_textbook_interval() {
        // Lengths 1, 2 and 3: a deviation of 1, and 4.3027 / sqrt(3) = 2.4841.
        let Estimate { mean, low, high } = pooled(&tallies(&[10, 20, 30])).unwrap();
        assert_eq!((mean, low, high), (2.0, -0.4841, 4.4841));
        assert_eq!(pooled(&tallies(&[10])), None);
    }

    #[test]
    fn an_acceptance_length_is_never_said_to_be_under_one() {
        let Estimate { mean, low, high } = acceptance_length(&tallies(&[10, 20, 30])).unwrap();
        assert_eq!((mean, low, high), (2.0, 1.0, 4.4841));
        let narrow = tallies(&[19, 20, 21]);
        assert_eq!(acceptance_length(&narrow), pooled(&narrow));
    }

    #[test]
    fn pairing_removes_what_the_prompts_have_in_common() {
        let difference = paired_difference(&tallies(&[15, 25, 35]), &tallies(&[10, 20, 30]));
        let Estimate { mean, low, high } = difference.unwrap();
        assert_eq!((mean, low, high), (0.5, 0.5, 0.5));
    }

    #[test]
    fn no_lead_is_no_evidence() {
        assert_eq!(chance_of_a_lead(&tallies(&[1, 2]), &tallies(&[1, 2])), 1.0);
    }

    #[test]
    fn the_interval_covers_the_truth_95_times_in_100() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut covers = || {
            // Each prompt has its own rate; on average a step accepts 0.5 tokens.
            let mut prompt = || {
                let rate = rng.f64();
                let accepted: Vec<usize> = (0..25).map(|_| usize::from(rng.f64() < rate)).collect();
                Tally::of(&accepted)
            };
            let tallies: Vec<Tally> = (0..16).map(|_| prompt()).collect();
            let estimate = pooled(&tallies).unwrap();
            (estimate.low..=estimate.high).contains(&1.5)
        };
        let covered = (0..2000).filter(|_| covers()).count();
        assert!((1860..=1940).contains(&covered), "{covered} of 2000");
    }
}

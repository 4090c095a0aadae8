//! From speed-ups to a recommendation.

use super::results::{Benchmark, Conditions, Level, Recommendation};
use crate::trial::Estimate;

/// Two runs of one program can differ by this much for reasons that no interval covers, such as
/// where their memory lies.
const LEAST_DIFFERENCE: f64 = 0.03;

pub fn of(speedup: Estimate) -> Recommendation {
    if speedup.low > 1.0 && speedup.mean > 1.0 + LEAST_DIFFERENCE {
        Recommendation::Enable
    } else if speedup.high < 1.0 && speedup.mean < 1.0 - LEAST_DIFFERENCE {
        Recommendation::Disable
    } else {
        Recommendation::NoDifference
    }
}

pub fn is_a_gain(speedup: Estimate) -> bool {
    of(speedup) == Recommendation::Enable
}

/// Every concurrency that was asked for is part of the workload, so a loss at one decides.
fn overall(levels: &[(usize, Estimate)]) -> (Recommendation, String) {
    let mut decisive = [Recommendation::Disable, Recommendation::Enable].into_iter();
    let recommendation =
        decisive.find(|wanted| levels.iter().any(|(_, speedup)| of(*speedup) == *wanted));
    let part = |(concurrency, speedup): &(usize, Estimate)| {
        let meaning = match of(*speedup) {
            Recommendation::Enable => "faster",
            Recommendation::Disable => "slower",
            _ if (speedup.mean - 1.0).abs() > 2.0 * LEAST_DIFFERENCE => {
                "open, and needs more prompts"
            }
            _ => "within noise",
        };
        format!("{speedup} at concurrency {concurrency}, which is {meaning}")
    };
    let parts: Vec<String> = levels.iter().map(part).collect();
    (
        recommendation.unwrap_or(Recommendation::NoDifference),
        format!("the speed-up over the plain target is {}", parts.join("; ")),
    )
}

impl Benchmark {
    pub(super) fn new(conditions: Conditions, levels: Vec<Level>) -> Self {
        let speedups = levels
            .iter()
            .map(|level| (level.concurrency, level.speedup));
        let (recommendation, reason) = overall(&speedups.collect::<Vec<_>>());
        Self {
            recommendation,
            reason,
            conditions,
            levels,
            adaptive: None,
            sketch: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Recommendation::*;
    use super::*;

    #[test]
    fn a_difference_must_be_both_clear_and_worth_having() {
        let of = |low, mean, high| of(Estimate { mean, low, high });
        assert_eq!(of(0.71, 0.85, 0.99), Disable);
        assert_eq!(of(0.69, 0.85, 1.01), NoDifference);
        assert_eq!(of(1.01, 1.02, 1.03), NoDifference);
    }

    #[test]
    fn a_loss_at_any_concurrency_decides_and_the_reason_has_them_all() {
        let [gain, slight, loss] = [1.3, 1.04, 0.8].map(|mean| Estimate {
            mean,
            low: mean - 0.05,
            high: mean + 0.05,
        });
        assert_eq!(overall(&[(1, gain), (4, slight)]).0, Enable);
        assert_eq!(overall(&[(4, slight)]).0, NoDifference);
        let (recommendation, reason) = overall(&[(1, gain), (8, loss)]);
        assert_eq!(recommendation, Disable);
        assert!(
            reason.contains("0.85) at concurrency 8") && reason.contains("1.35) at concurrency 1")
        );
    }
}

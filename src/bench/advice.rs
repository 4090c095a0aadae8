//! From speed-ups to a recommendation.

use super::interval::Figure;
use super::results::{Benchmark, Conditions, Level, Recommendation};
use crate::finding::{Code, Finding};

/// Two runs of one program can differ by this much for reasons that no interval covers, such as
/// where their memory lies.
const LEAST_DIFFERENCE: f64 = 0.03;

pub fn of(speedup: Figure) -> Recommendation {
    match speedup.interval() {
        Some(s) if s.low > 1.0 && s.mean > 1.0 + LEAST_DIFFERENCE => Recommendation::Enable,
        Some(s) if s.high < 1.0 && s.mean < 1.0 - LEAST_DIFFERENCE => Recommendation::Disable,
        _ => Recommendation::NoDifference,
    }
}

pub fn is_a_gain(speedup: Figure) -> bool {
    of(speedup) == Recommendation::Enable
}

pub fn speedups(levels: &[Level]) -> Vec<(usize, Figure)> {
    let speedup = |level: &Level| (level.concurrency, level.speedup);
    levels.iter().map(speedup).collect()
}

/// A gate must not pass for want of prompts, so a loss that is not certain leaves it unproven.
pub fn slowdown(levels: &[(usize, Figure)]) -> Option<Finding> {
    let (recommendation, reason) = overall(levels);
    if recommendation == Recommendation::Disable {
        let help =
            "try a smaller tree with `sweep`, or turn speculation off with `upgrade --disable`";
        return Some(Finding::new(Code::Slower, reason, help));
    }
    let may_be_slower = |(_, speedup): &(usize, Figure)| {
        speedup.interval().is_none() || speedup.mean < 1.0 - LEAST_DIFFERENCE
    };
    levels.iter().any(may_be_slower).then(|| {
        let message = format!("the pair may be slower than no draft: {reason}");
        Finding::new(Code::TooLittleOutput, message, "give more distinct prompts")
    })
}

/// Every concurrency that was asked for is part of the workload, so a loss at one decides.
fn overall(levels: &[(usize, Figure)]) -> (Recommendation, String) {
    let mut decisive = [Recommendation::Disable, Recommendation::Enable].into_iter();
    let recommendation =
        decisive.find(|wanted| levels.iter().any(|(_, speedup)| of(*speedup) == *wanted));
    let part = |(concurrency, speedup): &(usize, Figure)| {
        let meaning = match of(*speedup) {
            Recommendation::Enable => "faster",
            Recommendation::Disable => "slower",
            _ if speedup.interval().is_none() => "inconclusive, since one prompt gives no interval",
            _ if (speedup.mean - 1.0).abs() > 2.0 * LEAST_DIFFERENCE => {
                "inconclusive, and needs more prompts"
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
        let (recommendation, reason) = overall(&speedups(&levels));
        Self {
            recommendation,
            reason,
            conditions,
            levels,
            adaptive: None,
            tree_view: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Recommendation::*;
    use super::*;
    use crate::trial::Estimate;

    #[test]
    fn a_difference_must_be_both_clear_and_worth_having() {
        let of = |low, mean, high| of(Estimate { mean, low, high }.into());
        assert_eq!(of(0.71, 0.85, 0.99), Disable);
        assert_eq!(of(0.69, 0.85, 1.01), NoDifference);
        assert_eq!(of(1.01, 1.02, 1.03), NoDifference);
        assert_eq!(super::of(Figure::alone(2.0)), NoDifference);
    }

    #[test]
    fn the_gate_fails_on_a_clear_loss_and_is_unproven_on_a_likely_one() {
        let code = |low, mean, high| {
            slowdown(&[(1, Estimate { mean, low, high }.into())]).map(|finding| finding.code)
        };
        assert_eq!(code(0.71, 0.85, 0.99), Some(Code::Slower));
        assert_eq!(code(0.69, 0.85, 1.01), Some(Code::TooLittleOutput));
        assert_eq!(code(0.9, 0.99, 1.1), None);
    }

    #[test]
    fn a_loss_at_any_concurrency_decides_and_the_reason_has_them_all() {
        let [gain, slight, loss] = [1.3, 1.04, 0.8].map(|mean| Figure {
            mean,
            low: Some(mean - 0.05),
            high: Some(mean + 0.05),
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

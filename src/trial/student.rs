//! Student's t distribution.

use std::f64::consts::FRAC_PI_2;

/// Enough to fix the angle of a quantile to nine places.
const BISECTIONS: usize = 32;

/// The share of the distribution above `t`.
pub fn tail(t: f64, freedom: usize) -> f64 {
    beyond((t / (freedom as f64).sqrt()).atan(), freedom) / 2.0
}

/// The `t` that leaves this share outside ±`t`. Between whole degrees of freedom, of which there
/// must be one at least, it is interpolated in their reciprocal, as tables are.
pub fn quantile(freedom: f64, outside: f64) -> f64 {
    let whole = freedom.floor();
    let [fewer, more] = [whole, whole + 1.0].map(|n| whole_quantile(n as usize, outside));
    fewer * (more / fewer).powf((whole + 1.0) * (1.0 - whole / freedom))
}

fn whole_quantile(freedom: usize, outside: f64) -> f64 {
    let mut angles = 0.0..FRAC_PI_2;
    for _ in 0..BISECTIONS {
        let middle = angles.start.midpoint(angles.end);
        if beyond(middle, freedom) > outside {
            angles.start = middle;
        } else {
            angles.end = middle;
        }
    }
    angles.end.tan() * (freedom as f64).sqrt()
}

/// The share outside ±t, by its finite series in the angle whose tangent is t / sqrt(freedom).
fn beyond(angle: f64, freedom: usize) -> f64 {
    let (sine, cosine) = angle.sin_cos();
    let odd = freedom % 2;
    let mut term = cosine.powi(odd as i32);
    let mut sum = 0.0;
    for power in (odd..freedom.saturating_sub(1)).step_by(2) {
        sum += term;
        term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
    }
    match odd {
        1 => 1.0 - (angle + sine * sum) / FRAC_PI_2,
        _ => 1.0 - sine * sum,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_and_tails_are_those_of_the_tables() {
        for (freedom, outside, t) in [
            (1, 0.05, 12.706),
            (2, 0.05, 4.303),
            (3, 0.05, 3.182),
            (15, 0.01, 2.947),
            (40, 0.001, 3.551),
            (1000, 0.002, 3.098),
        ] {
            assert!(
                (quantile(freedom as f64, outside) - t).abs() < 1e-3,
                "{freedom}"
            );
            assert!(
                (2.0 * tail(t, freedom) / outside - 1.0).abs() < 0.01,
                "{freedom}"
            );
        }
    }

    #[test]
    fn between_whole_degrees_a_quantile_errs_a_little_on_the_wide_side() {
        for (freedom, exact) in [(1.5, 6.0167), (2.5, 3.5747), (7.3, 2.3451)] {
            let ratio = quantile(freedom, 0.05) / exact;
            assert!((0.9999..1.03).contains(&ratio), "{freedom}: {ratio}");
        }
    }
}

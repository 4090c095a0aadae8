//! What a server's own log probabilities show about the tokens that it emitted. They come from a
//! prefill, in which nothing is drafted, so they are the target's however the server verifies.

use super::divergence::NEAR_TIE;
use crate::engine::live::{Likeliest, Sampling};

/// In log probability. Rounding hardly ever moves a token this far.
const FAR: f64 = 2.0;
/// That of calling a server greedy which does sample.
const MOST_CHANCE: f64 = 1e-4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    pub tokens: usize,
    /// Tokens that were neither the likeliest nor in a near-tie with it.
    pub departures: usize,
    far_departures: usize,
    /// The departures that true sampling gives on average, at least.
    pub expected: f64,
}

/// Whether the server did what the request asked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conduct {
    Right,
    Wrong,
    Unclear,
}

impl Evidence {
    pub fn add(&mut self, token: u32, likeliest: &Likeliest, sampling: Sampling) {
        let [(_, best), .., (_, least)] = likeliest[..] else {
            return;
        };
        let listed = likeliest.iter().find(|(id, _)| *id == token);
        let gap = best - listed.map_or(least, |(_, log)| *log);
        self.tokens += 1;
        self.departures += usize::from(gap > NEAR_TIE);
        self.far_departures += usize::from(gap > FAR);
        if sampling.temperature > 0.0 {
            self.expected += chance_of_departing(likeliest, sampling);
        }
    }

    /// A prefill rounds otherwise than decoding does, so a rare departure proves nothing.
    pub fn when_greedy(self) -> Conduct {
        let reaches = |count: usize, least: usize, share: f64| {
            count >= least && count as f64 >= share * self.tokens as f64
        };
        if reaches(self.departures, 3, 0.02) || reaches(self.far_departures, 2, 0.005) {
            Conduct::Wrong
        } else if reaches(self.departures, 2, 0.01) || reaches(self.far_departures, 1, 0.001) {
            Conduct::Unclear
        } else {
            Conduct::Right
        }
    }

    /// A server that verifies greedily, or favours its draft, departs too seldom.
    pub fn when_sampling(self) -> Conduct {
        let seen = self.departures as f64;
        let expected = self.expected;
        if seen >= expected / 2.0 {
            return if self.departures >= 3 {
                Conduct::Right
            } else {
                Conduct::Unclear
            };
        }
        // Chernoff's bound on the chance of so few.
        let exponent = seen - expected + seen * (expected / seen.max(1.0)).ln();
        if exponent.exp() < MOST_CHANCE {
            Conduct::Wrong
        } else {
            Conduct::Unclear
        }
    }
}

/// Only the listed tokens share the probability here, so the true chance is no lower.
fn chance_of_departing(likeliest: &Likeliest, sampling: Sampling) -> f64 {
    let best = likeliest[0].1;
    let gaps = || {
        let kept = likeliest.iter().take(sampling.top_k.unwrap_or(usize::MAX));
        kept.map(|(_, log)| best - log)
    };
    let weight = |gap: f64| (-gap / sampling.temperature).exp();
    let nucleus = sampling.top_p * gaps().map(weight).sum::<f64>();
    let mut kept = 0.0;
    let mut departing = 0.0;
    for gap in gaps() {
        if kept < nucleus {
            kept += weight(gap);
            departing += if gap > NEAR_TIE { weight(gap) } else { 0.0 };
        }
    }
    departing / kept
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::pair::ModeTable;

    fn sampling(temperature: f64, top_p: f64) -> Sampling {
        Sampling {
            temperature,
            top_p,
            ..Sampling::of(&ModeTable::default(), 0)
        }
    }

    /// Of 200 tokens, each the likeliest under logits that are shifted by `noise`.
    fn evidence(asked: Sampling, rng: &mut Rng, noise: impl Fn(&mut Rng) -> f64) -> Evidence {
        let mut evidence = Evidence::default();
        for _ in 0..200 {
            let spacing = 0.1 + 3.0 * rng.f64();
            let all: Likeliest = (0..30).map(|id| (id, -spacing * f64::from(id))).collect();
            let shifted = all.iter().map(|(id, log)| (*id, log + noise(rng)));
            let (token, _) = shifted.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            evidence.add(token, &all[..10].to_vec(), asked);
        }
        evidence
    }

    #[test]
    fn sampling_is_told_from_greedy_verification_and_rounding_from_lossy_acceptance() {
        let rng = &mut Rng::with_seed(5);
        let greedy = sampling(0.0, 1.0);
        let warm = sampling(0.7, 1.0);
        let rounding = |rng: &mut Rng| 0.4 * rng.f64();
        let gumbel = |rng: &mut Rng| -0.7 * (-rng.f64().ln()).ln();
        for _ in 0..50 {
            let [sound, lossy] = [
                evidence(greedy, rng, rounding),
                evidence(greedy, rng, gumbel),
            ];
            assert_eq!(sound.when_greedy(), Conduct::Right);
            assert_eq!(lossy.when_greedy(), Conduct::Wrong);
            let [sound, stuck] = [evidence(warm, rng, gumbel), evidence(warm, rng, rounding)];
            assert_eq!(sound.when_sampling(), Conduct::Right);
            assert_eq!(stuck.when_sampling(), Conduct::Wrong);
        }
    }

    #[test]
    fn a_mode_that_hardly_ever_departs_shows_nothing() {
        let rng = &mut Rng::with_seed(6);
        for asked in [sampling(0.05, 1.0), sampling(1.0, 0.1)] {
            assert_eq!(
                evidence(asked, rng, |_| 0.0).when_sampling(),
                Conduct::Unclear
            );
        }
    }
}

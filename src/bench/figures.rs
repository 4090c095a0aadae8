//! From timed runs to figures with intervals. The repeats of a wave are summed, since they are no
//! further evidence about the workload.

use std::collections::{BTreeMap, BTreeSet};

use super::advice;
use super::race::{Reply, Run, Runs};
use super::results::{Category, Entry, Figures, Level, Outputs, Phases, RequestFigures};
use super::workload::Workload;
use crate::trial::looping;
use crate::trial::statistics::{self, Estimate, Tally, rounded};

pub const MS: f64 = 1000.0;
const UNCATEGORISED: &str = "uncategorised";

/// The ratio of two sums, where each unit has several samples.
fn across<T>(units: &[Vec<T>], parts: impl Fn(&T) -> [f64; 2]) -> Option<Estimate> {
    let summed = |unit: &Vec<T>| {
        let samples = unit.iter().map(&parts);
        samples.fold([0.0; 2], |sum, [above, below]| {
            [sum[0] + above, sum[1] + below]
        })
    };
    statistics::quotient(&units.iter().map(summed).collect::<Vec<_>>()).map(|e| e.at_least(0.0))
}

/// There are always enough waves, and each takes time and has a request.
fn across_waves<T>(waves: &[Vec<T>], parts: impl Fn(&T) -> [f64; 2]) -> Estimate {
    across(waves, parts).expect("a course has several waves")
}

fn acceptance<T>(units: &[Vec<T>], tally: impl Fn(&T) -> Option<Tally>) -> Option<Estimate> {
    let summed = |unit: &Vec<T>| unit.iter().filter_map(&tally).sum();
    statistics::acceptance_length(&units.iter().map(summed).collect::<Vec<_>>())
}

/// The time that `ours` would have taken to decode as many tokens as `plain` did. Each has the
/// seconds to its first tokens, the whole seconds, and the tokens after the first.
fn at_equal_length([first, seconds, ours]: [f64; 3], plain: f64) -> f64 {
    match ours > 0.0 {
        true => first + (seconds - first) * plain / ours,
        false => seconds,
    }
}

impl Reply {
    fn span(&self) -> [f64; 3] {
        let decoded = self.tokens.saturating_sub(1) as f64;
        [self.first_token_seconds, self.seconds, decoded]
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        match self.ids.is_empty() || other.ids.is_empty() {
            true => (self.tokens, &self.text) == (other.tokens, &other.text),
            false => self.ids == other.ids,
        }
    }
}

impl Run {
    fn span(&self) -> [f64; 3] {
        let spans = || self.replies.iter().map(Reply::span);
        let first = spans().map(|span| span[0]).fold(0.0, f64::max);
        [first, self.seconds, spans().map(|span| span[2]).sum()]
    }

    fn mean_ms(&self, seconds: impl Fn(&Reply) -> f64) -> [f64; 2] {
        let total: f64 = self.replies.iter().map(seconds).sum();
        [MS * total, self.replies.len() as f64]
    }
}

impl Runs {
    /// Each wave's runs, beside those of `other`.
    pub fn beside<'a>(&'a self, other: &'a Self) -> Vec<Vec<(&'a Run, &'a Run)>> {
        let waves = self.by_wave.iter().zip(&other.by_wave);
        waves.map(|(a, b)| a.iter().zip(b).collect()).collect()
    }

    /// How many times as fast as `base` these are.
    pub fn speedup(&self, base: &Self) -> Estimate {
        across_waves(&self.beside(base), |(ours, base)| {
            [base.seconds, at_equal_length(ours.span(), base.span()[2])]
        })
    }

    pub fn outputs(&self, plain: &Self) -> Outputs {
        let prompts = |is_counted: &dyn Fn(&Reply, &Reply) -> bool| {
            let both = self.replies().zip(plain.replies());
            let counted = both.filter(|(ours, plain)| is_counted(ours, plain));
            BTreeSet::from_iter(counted.map(|(ours, _)| ours.prompt)).len()
        };
        Outputs {
            compared: prompts(&|_, _| true),
            unequal_lengths: prompts(&|ours, plain| ours.tokens != plain.tokens),
            different: prompts(&|ours, plain| !ours.says_the_same_as(plain)),
            looping: prompts(&|ours, _| looping::onset(&ours.ids).is_some()),
        }
    }

    pub fn figures(&self) -> Figures {
        let waves = &self.by_wave;
        let lengths = BTreeMap::from_iter(self.replies().map(|reply| (reply.prompt, reply.tokens)));
        let accepted: Vec<usize> = self.replies().flat_map(|r| &r.accepted).copied().collect();
        let reached = |depth| accepted.iter().filter(|tokens| **tokens >= depth).count();
        let deepest = accepted.iter().copied().max().unwrap_or(0);
        let drafted = across(waves, |run| match (run.drafted, run.tally) {
            (Some(drafted), Some(tally)) => [drafted as f64, tally.steps as f64],
            _ => [0.0; 2],
        });
        Figures {
            tokens_per_second: across_waves(waves, |run| {
                [
                    run.replies.iter().map(|reply| reply.tokens as f64).sum(),
                    run.seconds,
                ]
            }),
            latency_ms: across_waves(waves, |run| run.mean_ms(|reply| reply.seconds)),
            first_token_ms: across_waves(waves, |run| run.mean_ms(|r| r.first_token_seconds)),
            output_tokens: lengths.values().sum(),
            acceptance_length: acceptance(waves, |run| run.tally),
            drafted_per_step: drafted.map(|estimate| estimate.mean),
            rate_by_depth: (1..=deepest)
                .map(|depth| rounded(reached(depth) as f64 / accepted.len() as f64))
                .collect(),
            peak_memory: self.memory,
            phases_ms: self.mean_phases(),
        }
    }

    pub fn mean_phases(&self) -> Option<Phases> {
        let all: Vec<Phases> = self.all().map(|run| run.phases).collect::<Option<_>>()?;
        let mean = |part: fn(&Phases) -> f64| {
            rounded(MS * all.iter().map(part).sum::<f64>() / all.len() as f64)
        };
        Some(Phases {
            prefill: mean(|phases| phases.prefill),
            policy: mean(|phases| phases.policy),
            draft: mean(|phases| phases.draft),
            tree_build: mean(|phases| phases.tree_build),
            verify: mean(|phases| phases.verify),
            draft_extend: mean(|phases| phases.draft_extend),
            other: mean(|phases| phases.other),
        })
    }

    pub fn entry(&self, name: String, plain: &Self, reference: &Self) -> Entry {
        Entry {
            name,
            figures: self.figures(),
            outputs: self.outputs(plain),
            speedup: self.speedup(plain),
            against_reference: self.speedup(reference),
        }
    }
}

impl Level {
    pub fn of(workload: &Workload, concurrency: usize, plain: &Runs, pair: &Runs) -> Self {
        let speedup = pair.speedup(plain);
        Self {
            concurrency,
            waves: plain.by_wave.len(),
            outputs: pair.outputs(plain),
            plain: plain.figures(),
            pair: pair.figures(),
            speedup,
            recommendation: advice::of(speedup),
            categories: categories(workload, plain, pair),
            row_selection: None,
        }
    }
}

/// A plain reply, and the pair's to the same request.
type Both<'a> = [&'a Reply; 2];

fn categories(workload: &Workload, plain: &Runs, pair: &Runs) -> Vec<Category> {
    let category_of = |place: usize| workload.prompts[place].prompt.category.as_deref();
    if (0..workload.prompts.len()).all(|place| category_of(place).is_none()) {
        return Vec::new();
    }
    let mut grouped: BTreeMap<&str, BTreeMap<usize, Vec<Both>>> = BTreeMap::new();
    for (plain, pair) in plain.replies().zip(pair.replies()) {
        let prompts = grouped.entry(category_of(plain.prompt).unwrap_or(UNCATEGORISED));
        (prompts.or_default().entry(plain.prompt).or_default()).push([plain, pair]);
    }
    let category = |(name, prompts): (&str, BTreeMap<usize, Vec<Both>>)| {
        let (count, mut units) = (prompts.len(), Vec::from_iter(prompts.into_values()));
        if count == 1 {
            units = units.concat().into_iter().map(|run| vec![run]).collect();
        }
        let side = |side: usize| RequestFigures {
            tokens_per_second: across(&units, |both| {
                [both[side].tokens as f64, both[side].seconds]
            }),
            latency_ms: across(&units, |both| [MS * both[side].seconds, 1.0]),
            first_token_ms: across(&units, |both| [MS * both[side].first_token_seconds, 1.0]),
            acceptance_length: acceptance(&units, |both| both[side].tally),
        };
        Category {
            name: name.to_owned(),
            prompts: count,
            plain: side(0),
            pair: side(1),
            speedup: across(&units, |[plain, pair]| {
                [plain.seconds, at_equal_length(pair.span(), plain.span()[2])]
            }),
        }
    };
    grouped.into_iter().map(category).collect()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::super::results::Recommendation;
    use super::*;

    /// One request to a wave: a second to its first token, and `seconds` for each later one.
    fn runs(waves: usize, mut request: impl FnMut(usize) -> (usize, f64)) -> Runs {
        let mut run = |prompt| {
            let (tokens, each) = request(prompt);
            let seconds = 1.0 + each * (tokens - 1) as f64;
            let reply = Reply {
                prompt,
                first_token_seconds: 1.0,
                seconds,
                tokens,
                ..Reply::default()
            };
            Run {
                seconds,
                replies: vec![reply],
                ..Run::default()
            }
        };
        Runs {
            by_wave: (0..waves)
                .map(|wave| vec![run(wave), run(wave), run(wave)])
                .collect(),
            memory: None,
        }
    }

    #[test]
    fn stopping_early_is_flagged_and_is_no_speedup() {
        let plain = runs(6, |_| (41, 0.1));
        let brief = runs(6, |prompt| (if prompt < 4 { 11 } else { 41 }, 0.1));
        assert_eq!(brief.outputs(&plain).unequal_lengths, 4);
        assert_eq!(brief.speedup(&plain).mean, 1.0);
        assert_eq!(runs(6, |_| (11, 0.025)).speedup(&plain).mean, 2.5);
    }

    #[test]
    fn figures_are_those_of_the_requests() {
        let figures = runs(6, |_| (41, 0.1)).figures();
        assert_eq!(figures.tokens_per_second.mean, 8.2);
        assert_eq!(figures.latency_ms.mean, 5000.0);
        assert_eq!(figures.first_token_ms.mean, 1000.0);
        assert_eq!(
            (figures.output_tokens, figures.acceptance_length),
            (246, None)
        );
    }

    #[test]
    fn noise_is_seldom_called_a_difference_and_a_gain_seldom_missed() {
        let mut rng = Rng::with_seed(3);
        let mut called = |gain: f64, wanted| {
            let mut trial = || {
                let mut noisy = |each: f64| runs(16, |p| (20 + p, each * (0.7 + 0.6 * rng.f64())));
                let (plain, pair) = (noisy(1.0), noisy(1.0 / gain));
                advice::of(pair.speedup(&plain)) == wanted
            };
            (0..500).filter(|_| trial()).count()
        };
        assert!(called(1.0, Recommendation::NoDifference) >= 470);
        assert!(called(1.2, Recommendation::Enable) >= 475);
        assert!(called(0.8, Recommendation::Disable) >= 475);
    }
}

//! From timed runs to figures with intervals. Neither the repeats of a batch nor the copies of a
//! prompt are further evidence about the workload.

use std::collections::{BTreeMap, BTreeSet};

use super::advice;
use super::interval::Figure;
use super::results::{Category, Entry, Figures, Level, Outputs, Phases};
use super::shares::{Split, divided};
use super::timing::{Reply, Run, Runs};
use super::view::{MS, Parts, View, acceptance, mean};
use super::workload::Workload;
use crate::trial::looping;
use crate::trial::statistics::{Tally, rounded};

const UNCATEGORISED: &str = "uncategorised";

fn times_at_equal_length(ours: &Run, base: &Run, split: Split) -> Parts {
    [
        base.shares(split),
        ours.shares_at_the_lengths_of(base, split),
    ]
}

impl Reply {
    fn says_the_same_as(&self, other: &Self) -> bool {
        if self.ids.is_empty() || other.ids.is_empty() {
            (self.tokens, &self.text) == (other.tokens, &other.text)
        } else {
            self.ids == other.ids
        }
    }
}

impl Runs {
    /// How many times as fast as `base` these are.
    pub fn speedup(&self, base: &Self) -> Figure {
        self.speedup_as_best_of(1, base)
    }

    /// The best of `tried` runners also had luck with the prompts, which a fresh run repeats.
    pub fn speedup_as_best_of(&self, tried: usize, base: &Self) -> Figure {
        let view = View {
            tried,
            ..View::whole(self, base)
        };
        view.speed(times_at_equal_length)
    }

    /// The time of one phase of these runs, over its time in `base`.
    pub fn phase_over(&self, base: &Self, phase: fn(&Phases) -> f64) -> Option<Figure> {
        View::whole(self, base).figure(|ours, base, split| {
            [ours, base]
                .map(|run| divided(run.phases.as_ref().map_or(0.0, phase), run.shares(split)))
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
        let view = View::whole(self, self);
        let mean_ms = |seconds| view.mean_ms(seconds).expect("a batch has a request");
        let accepted: Vec<usize> = self.distinct().flat_map(|r| &r.accepted).copied().collect();
        let reached = |depth| accepted.iter().filter(|tokens| **tokens >= depth).count();
        let deepest = accepted.iter().copied().max().unwrap_or(0);
        Figures {
            tokens_per_second: view.speed(|run, _, split| [run.tokens(), run.shares(split)]),
            latency_ms: mean_ms(Run::latencies),
            first_token_ms: mean_ms(Run::first_token_seconds),
            output_tokens: self.distinct().map(|reply| reply.tokens).sum(),
            acceptance_length: view.acceptance().or_else(|| self.acceptance_of_batches()),
            drafted_per_step: mean(&view.by_prompt(|r| Some([r.drafted?, r.tally?.steps]))),
            rate_by_depth: (1..=deepest)
                .map(|depth| rounded(reached(depth) as f64 / accepted.len() as f64))
                .collect(),
            peak_memory: self.memory,
            phases_ms: self.mean_phases(),
        }
    }

    /// For a server that counts no finer. Waves that share a prompt give no interval.
    fn acceptance_of_batches(&self) -> Option<Figure> {
        let of_batch = |runs: &Vec<Run>| {
            let tally: Tally = runs.iter().filter_map(|run| run.tally).sum();
            (tally.steps > 0).then_some([tally.tokens as f64, tally.steps as f64])
        };
        let batches: Vec<[f64; 2]> = self.by_batch.iter().filter_map(of_batch).collect();
        let requests: usize = self.by_batch.iter().map(|runs| runs[0].replies.len()).sum();
        if requests == self.distinct().count() {
            acceptance(&batches)
        } else {
            mean(&batches).map(Figure::alone)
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
            batches: plain.by_batch.len(),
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

fn categories(workload: &Workload, plain: &Runs, pair: &Runs) -> Vec<Category> {
    let mut grouped: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    let named = workload
        .prompts
        .iter()
        .map(|encoded| encoded.prompt.category.as_deref());
    if named.clone().all(|name| name.is_none()) {
        return Vec::new();
    }
    for (place, name) in named.enumerate() {
        grouped
            .entry(name.unwrap_or(UNCATEGORISED))
            .or_default()
            .insert(place);
    }
    let category = |(name, prompts): (&str, BTreeSet<usize>)| {
        let has = |place| prompts.contains(&place);
        let view = |ours| View {
            has: &has,
            ..View::whole(ours, plain)
        };
        Category {
            name: name.to_owned(),
            prompts: prompts.len(),
            plain: view(plain).of_requests(),
            pair: view(pair).of_requests(),
            speedup: view(pair).figure(latencies_at_equal_length),
        }
    };
    grouped.into_iter().map(category).collect()
}

fn latencies_at_equal_length(ours: &Run, base: &Run, split: Split) -> Parts {
    let both = ours.replies.iter().zip(&base.replies);
    let scaled = both.map(|(ours, base)| ours.seconds_at_the_length_of(base));
    match split {
        Split::ByTime => [base.latencies(split), scaled.collect()],
        Split::BySteps => times_at_equal_length(ours, base, split),
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::super::results::Recommendation;
    use super::*;

    /// One request to a batch: a second to its first token, and `seconds` for each later one.
    fn runs(batches: usize, mut request: impl FnMut(usize) -> (usize, f64)) -> Runs {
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
            by_batch: (0..batches)
                .map(|batch| vec![run(batch), run(batch), run(batch)])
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
                let plain = noisy(1.0);
                let pair = noisy(1.0 / gain);
                advice::of(pair.speedup(&plain)) == wanted
            };
            (0..500).filter(|_| trial()).count()
        };
        assert!(called(1.0, Recommendation::NoDifference) >= 470);
        assert!(called(1.2, Recommendation::Enable) >= 475);
        assert!(called(0.8, Recommendation::Disable) >= 475);
    }
}

//! From the requests of timed runs to the samples of a figure.

use super::interval::{self, Figure, Ratio, Sample};
use super::results::RequestFigures;
use super::shares::Split;
use super::timing::{Reply, Run, Runs};
use crate::trial::statistics::{self, rounded};

pub const MS: f64 = 1000.0;
/// How fast the lower bound of a speed falls as a batch outgrows the prompts; see `View::stretch`.
const STRETCH: f64 = 0.4;

/// The numerators and the denominators of a run's requests.
pub type Parts = [Vec<f64>; 2];

/// The runs of one runner beside those of another, for some of the prompts.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub ours: &'a Runs,
    pub base: &'a Runs,
    pub has: &'a dyn Fn(usize) -> bool,
    /// The number of runners of which ours was chosen as the best.
    pub tried: usize,
}

impl<'a> View<'a> {
    pub fn whole(ours: &'a Runs, base: &'a Runs) -> Self {
        Self {
            ours,
            base,
            has: &|_| true,
            tried: 1,
        }
    }

    fn ratio(self, parts: impl Fn(&Run, &Run, Split) -> Parts) -> Option<Ratio> {
        let [by_time, by_steps] =
            [Split::ByTime, Split::BySteps].map(|split| {
                let mut samples = Vec::new();
                for (batch, (ours, base)) in self
                    .ours
                    .by_batch
                    .iter()
                    .zip(&self.base.by_batch)
                    .enumerate()
                {
                    for (ours, base) in ours.iter().zip(base) {
                        let [above, below] = parts(ours, base, split);
                        samples.extend(ours.replies.iter().enumerate().map(|(place, reply)| {
                            Sample {
                                batch,
                                prompt: reply.prompt,
                                parts: [above[place], below[place]],
                            }
                        }));
                    }
                }
                samples.retain(|sample| (self.has)(sample.prompt));
                Ratio::of(&samples, self.tried)
            });
        Some(by_time?.at_least_as_wide_as(by_steps?))
    }

    pub fn figure(self, parts: impl Fn(&Run, &Run, Split) -> Parts) -> Option<Figure> {
        Some(self.ratio(parts)?.figure(1.0))
    }

    /// A figure that the slowest request of each batch holds down.
    pub fn speed(self, parts: impl Fn(&Run, &Run, Split) -> Parts) -> Figure {
        let ratio = self.ratio(parts).expect("a batch takes time");
        ratio.figure(self.stretch())
    }

    /// A batch lasts as long as its slowest request. A batch that is filled with copies lacks the
    /// slower prompts that as many distinct ones would include, so the true speed tends to be lower.
    fn stretch(self) -> f64 {
        let others = self.ours.by_batch[0][0].replies.len() - 1;
        1.0 + STRETCH * (others as f64 / self.ours.distinct().count() as f64).ln_1p()
    }

    pub fn mean_ms(self, seconds: fn(&Run, Split) -> Vec<f64>) -> Option<Figure> {
        self.figure(|run, _, split| [seconds(run, split), vec![1.0 / MS; run.replies.len()]])
    }

    /// For each distinct prompt, the mean over its requests.
    pub fn by_prompt(self, parts: impl Fn(&Reply) -> Option<[usize; 2]>) -> Vec<[f64; 2]> {
        let replies = self.ours.replies().filter(|reply| (self.has)(reply.prompt));
        let samples = replies.filter_map(|reply| {
            Some(Sample {
                batch: 0,
                prompt: reply.prompt,
                parts: parts(reply)?.map(|part| part as f64),
            })
        });
        let [by_prompt, _] = interval::weighted_sums(&samples.collect::<Vec<_>>());
        by_prompt
    }

    /// Worked out as `test` does, so that the two agree.
    pub fn acceptance(self) -> Option<Figure> {
        acceptance(&self.by_prompt(|reply| reply.tally.map(|tally| [tally.tokens, tally.steps])))
    }

    pub fn of_requests(self) -> RequestFigures {
        RequestFigures {
            tokens_per_second: self.figure(|run, _, split| [run.tokens(), run.latencies(split)]),
            latency_ms: self.mean_ms(Run::latencies),
            first_token_ms: self.mean_ms(Run::first_token_seconds),
            acceptance_length: self.acceptance(),
        }
    }
}

pub fn mean(units: &[[f64; 2]]) -> Option<f64> {
    let [above, below] = interval::total(units);
    (below > 0.0).then(|| rounded(above / below))
}

pub fn acceptance(units: &[[f64; 2]]) -> Option<Figure> {
    let estimate = statistics::quotient(units).map(|length| length.at_least(1.0));
    estimate
        .map(Figure::from)
        .or(mean(units).map(Figure::alone))
}

//! A seeded simulation of `bench`: the real batches, timing and intervals, on a made-up machine whose
//! true speed-up is known. `--nocapture` prints the coverage.

use std::cell::{Cell, RefCell};

use fastrand::Rng;

use super::interval::Figure;
use super::timing::{Reply, Run, Runner, compare};
use super::workload::{Batch, Schedule, batches};
use crate::trial::Attempt;
use crate::trial::statistics::Tally;

/// In units of one decoding step for one request.
const PREFILL_PER_TOKEN: f64 = 0.02;
const DRAFTING: f64 = 0.25;
/// Verifying a tree costs this many times as much arithmetic as decoding one token.
const TREE_WORK: f64 = 3.0;

#[derive(Clone, Copy)]
struct Setting {
    name: &'static str,
    /// What each running request adds to the time of a step.
    request_cost: f64,
    token_limit: f64,
}

const SETTINGS: [Setting; 2] = [
    Setting {
        name: "bound by memory, most outputs end by themselves",
        request_cost: 0.002,
        token_limit: 128.0,
    },
    Setting {
        name: "bound by arithmetic, most outputs reach the limit",
        request_cost: 0.1,
        token_limit: 48.0,
    },
];

struct Prompt {
    length: usize,
    decoded: usize,
    steps: usize,
}

/// The machine's speed wanders, and each run has noise of its own.
struct Machine {
    rng: RefCell<Rng>,
    drift: Cell<f64>,
}

struct Decoder<'a> {
    setting: Setting,
    prompts: &'a [Prompt],
    speculates: bool,
    machine: &'a Machine,
}

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

impl Setting {
    /// Acceptance lengths are about 2.0 with a deviation of 0.5, and skewed, as the example pair's.
    fn prompts(self, count: usize, rng: &mut Rng) -> Vec<Prompt> {
        let prompt = |_| {
            let acceptance = 1.0 + 3.0 / (1.0 + (0.7 - 0.8 * normal(rng)).exp());
            let decoded = (4.3 + 0.6 * normal(rng)).exp().clamp(6.0, self.token_limit);
            Prompt {
                length: (4.0 + 0.6 * normal(rng)).exp() as usize,
                decoded: decoded as usize,
                steps: (decoded.floor() / acceptance).ceil() as usize,
            }
        };
        (0..count).map(prompt).collect()
    }

    /// The requests decode as one batch, and each leaves it when it is done.
    fn run(self, prompts: &[Prompt], batch: &[usize], speculates: bool, slowdown: f64) -> Run {
        let (fixed, each) = if speculates {
            (1.0 + DRAFTING, TREE_WORK * self.request_cost)
        } else {
            (1.0, self.request_cost)
        };
        let steps = |place: usize| {
            if speculates {
                prompts[batch[place]].steps
            } else {
                prompts[batch[place]].decoded
            }
        };
        let tokens: usize = batch.iter().map(|prompt| prompts[*prompt].length).sum();
        let prefill = slowdown * PREFILL_PER_TOKEN * tokens as f64;
        let reply = |(place, prompt): (usize, &usize)| Reply {
            prompt: *prompt,
            prompt_tokens: prompts[*prompt].length,
            first_token_seconds: prefill,
            tokens: prompts[*prompt].decoded + 1,
            tally: speculates.then(|| Tally {
                steps: steps(place),
                tokens: prompts[*prompt].decoded,
            }),
            ..Reply::default()
        };
        let mut replies: Vec<Reply> = batch.iter().enumerate().map(reply).collect();
        let mut by_end: Vec<usize> = (0..batch.len()).collect();
        by_end.sort_by_key(|place| steps(*place));
        let mut seconds = prefill;
        let mut done = 0;
        for (ended, place) in by_end.into_iter().enumerate() {
            let step = fixed + each * (batch.len() - ended) as f64;
            seconds += slowdown * step * (steps(place) - done) as f64;
            (replies[place].seconds, done) = (seconds, steps(place));
        }
        Run {
            seconds,
            replies,
            ..Run::default()
        }
    }

    /// On endless traffic, in which no prompt comes twice.
    fn true_speedup(self, concurrency: usize, rng: &mut Rng) -> f64 {
        let prompts = self.prompts(concurrency * (20_000 / concurrency).max(1000), rng);
        let all: Vec<usize> = (0..prompts.len()).collect();
        let seconds = |speculates| {
            let of_batch = |batch| self.run(&prompts, batch, speculates, 1.0).seconds;
            all.chunks(concurrency).map(of_batch).sum::<f64>()
        };
        seconds(false) / seconds(true)
    }

    fn measure(self, count: usize, schedule: &Schedule, rng: &mut Rng) -> Figure {
        let prompts = self.prompts(count, rng);
        let machine = Machine {
            rng: RefCell::new(rng.fork()),
            drift: Cell::new(0.0),
        };
        let [plain, pair] = [false, true].map(|speculates| Decoder {
            setting: self,
            prompts: &prompts,
            speculates,
            machine: &machine,
        });
        let [plain, pair] = compare("", [&plain, &pair], schedule).ok().unwrap();
        pair.speedup(&plain)
    }

    /// The share of intervals that cover the truth, and their median width over that of the
    /// narrowest fixed interval that would cover it 95 times in 100.
    fn coverage(self, count: usize, concurrency: usize, rng: &mut Rng) -> [f64; 2] {
        let truth = self.true_speedup(concurrency, rng);
        let schedule = Schedule {
            batches: batches(count, concurrency),
            warm_up: vec![0],
            repeats: 1,
        };
        let trials = (3000 / concurrency).max(400);
        let mut covered = 0;
        let mut errors = Vec::new();
        let mut widths = Vec::new();
        for _ in 0..trials {
            let measured = self.measure(count, &schedule, rng).interval().unwrap();
            covered += usize::from((measured.low..=measured.high).contains(&truth));
            errors.push((measured.mean / truth).ln().abs());
            widths.push((measured.high / measured.low).ln());
        }
        errors.sort_by(f64::total_cmp);
        widths.sort_by(f64::total_cmp);
        let ideal = 2.0 * errors[trials * 95 / 100];
        [covered as f64 / trials as f64, widths[trials / 2] / ideal]
    }
}

impl Runner for Decoder<'_> {
    fn run(&self, batch: &Batch) -> Attempt<Run> {
        let Machine { rng, drift } = self.machine;
        let rng = &mut rng.borrow_mut();
        drift.set(drift.get() + 0.02 * normal(rng));
        let slowdown = (drift.get() + 0.04 * normal(rng)).exp();
        Ok(self
            .setting
            .run(self.prompts, batch, self.speculates, slowdown))
    }
}

fn assert_coverage(count: usize, concurrencies: &[usize], most_width: f64) {
    let mut rng = Rng::with_seed(count as u64);
    for setting in SETTINGS {
        let at = |concurrency: &usize| setting.coverage(count, *concurrency, &mut rng);
        let all: Vec<[f64; 2]> = concurrencies.iter().map(at).collect();
        let rows: Vec<_> = concurrencies.iter().zip(&all).collect();
        let summary = format!("{count} prompts, {}: {rows:.3?}", setting.name);
        println!("{summary}");
        let is_sound = |[coverage, width]: &[f64; 2]| *coverage >= 0.93 && *width <= most_width;
        assert!(all.iter().all(is_sound), "{summary}");
    }
}

#[test]
fn the_interval_covers_the_true_speedup_with_few_prompts() {
    // Student's t alone is 2.2 times as wide as the ideal at three prompts, and 1.3 times at six.
    for (count, most_width) in [(3, 6.5), (4, 4.0), (6, 2.75)] {
        assert_coverage(count, &Vec::from_iter(1..=4 * count), most_width);
    }
}

#[test]
fn the_interval_covers_the_true_speedup_with_as_many_prompts_as_the_built_in_set() {
    assert_coverage(16, &Vec::from_iter(1..=64), 2.3);
}

#[test]
fn the_interval_covers_the_true_speedup_with_many_prompts() {
    assert_coverage(80, &[1, 2, 4, 8, 13, 16, 32, 80, 160, 320], 2.3);
}

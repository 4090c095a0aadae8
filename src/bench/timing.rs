//! Times runners in turn on the same batches, so that a machine's drift falls on all alike.

use std::collections::BTreeSet;

use super::results::{Memory, Phases};
use super::workload::{Batch, Schedule};
use crate::support::progress;
use crate::trial::Attempt;
use crate::trial::statistics::Tally;

/// One way of decoding, on the embedded runtime or on a server.
pub trait Runner {
    fn run(&self, batch: &Batch) -> Attempt<Run>;

    /// An untimed run, which gives the peak memory where that can be known.
    fn warm_up(&self, batch: &Batch) -> Attempt<Option<Memory>> {
        self.run(batch).map(|_| None)
    }
}

/// One batch, once.
#[derive(Default)]
pub struct Run {
    pub seconds: f64,
    /// In the batch's order.
    pub replies: Vec<Reply>,
    /// Of the whole batch, since some engines count no finer.
    pub tally: Option<Tally>,
    /// In seconds.
    pub phases: Option<Phases>,
}

#[derive(Default)]
pub struct Reply {
    /// The prompt's place in the workload.
    pub prompt: usize,
    pub prompt_tokens: usize,
    pub first_token_seconds: f64,
    pub seconds: f64,
    pub tokens: usize,
    /// Empty where an engine gives only text.
    pub ids: Vec<u32>,
    pub text: String,
    pub tally: Option<Tally>,
    pub drafted: Option<usize>,
    /// At each step, where that is known.
    pub accepted: Vec<usize>,
}

/// All that one runner did.
pub struct Runs {
    /// For each batch, its repeats.
    pub by_batch: Vec<Vec<Run>>,
    pub memory: Option<Memory>,
}

pub fn interleave(label: &str, runners: &[&dyn Runner], schedule: &Schedule) -> Attempt<Vec<Runs>> {
    let runs = runners.len() * (1 + schedule.repeats * schedule.batches.len());
    let bar = progress::items(label, runs);
    let mut all = Vec::new();
    for runner in runners {
        all.push(Runs {
            memory: runner.warm_up(&schedule.warm_up)?,
            by_batch: schedule.batches.iter().map(|_| Vec::new()).collect(),
        });
        bar.inc(1);
    }
    for repeat in 0..schedule.repeats {
        for (number, batch) in schedule.batches.iter().enumerate() {
            // Going first or last has its own cost, so the order turns.
            let order = (0..runners.len()).map(|turn| (turn + number + repeat) % runners.len());
            for runner in order {
                all[runner].by_batch[number].push(runners[runner].run(batch)?);
                bar.inc(1);
            }
        }
    }
    Ok(all)
}

/// As `interleave`, for a fixed number of runners.
pub fn compare<const N: usize>(
    label: &str,
    runners: [&dyn Runner; N],
    schedule: &Schedule,
) -> Attempt<[Runs; N]> {
    let mut all = interleave(label, &runners, schedule)?.into_iter();
    Ok(runners.map(|_| all.next().expect("each runner has its runs")))
}

impl Runs {
    pub fn all(&self) -> impl Iterator<Item = &Run> {
        self.by_batch.iter().flatten()
    }

    pub fn replies(&self) -> impl Iterator<Item = &Reply> {
        self.all().flat_map(|run| &run.replies)
    }

    /// The first reply to each prompt.
    pub fn distinct(&self) -> impl Iterator<Item = &Reply> {
        let mut seen = BTreeSet::new();
        self.replies()
            .filter(move |reply| seen.insert(reply.prompt))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    struct Noting<'a>(char, &'a RefCell<String>);

    impl Runner for Noting<'_> {
        fn run(&self, batch: &Batch) -> Attempt<Run> {
            *self.1.borrow_mut() += &format!("{}{} ", self.0, batch[0]);
            Ok(Run::default())
        }
    }

    #[test]
    fn all_warm_up_and_then_take_turns_at_going_first() {
        let order = RefCell::default();
        let schedule = Schedule {
            batches: vec![vec![0], vec![1]],
            warm_up: vec![9],
            repeats: 2,
        };
        let runners = [&Noting('a', &order) as &dyn Runner, &Noting('b', &order)];
        let [a, _] = compare("", runners, &schedule).ok().unwrap();
        assert_eq!(*order.borrow(), "a9 b9 a0 b0 b1 a1 b0 a0 a1 b1 ");
        assert_eq!(a.all().count(), 4);
    }
}

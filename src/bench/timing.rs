//! Runs contenders in turn on the same waves, so that a machine's drift falls on all alike.

use std::collections::BTreeSet;

use super::results::{Memory, Phases};
use super::workload::{Course, Wave};
use crate::support::progress;
use crate::trial::Attempt;
use crate::trial::statistics::Tally;

/// One way of decoding, on the embedded runtime or on a server.
pub trait Contender {
    fn run(&self, wave: &Wave) -> Attempt<Run>;

    /// An untimed run, which gives the peak memory where that can be known.
    fn warm_up(&self, wave: &Wave) -> Attempt<Option<Memory>> {
        self.run(wave).map(|_| None)
    }
}

/// One wave, once.
#[derive(Default)]
pub struct Run {
    pub seconds: f64,
    /// In the wave's order.
    pub replies: Vec<Reply>,
    /// Of the whole wave, since some engines count no finer.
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
    /// For each token of plain output, whether rounding alone could have given another.
    pub near_ties: Vec<bool>,
}

/// All that one contender did.
pub struct Runs {
    /// For each wave, its repeats.
    pub by_wave: Vec<Vec<Run>>,
    pub memory: Option<Memory>,
}

pub fn race(label: &str, contenders: &[&dyn Contender], course: &Course) -> Attempt<Vec<Runs>> {
    let runs = contenders.len() * (1 + course.repeats * course.waves.len());
    let (bar, mut all) = (progress::items(label, runs), Vec::new());
    for contender in contenders {
        all.push(Runs {
            memory: contender.warm_up(&course.warm_up)?,
            by_wave: course.waves.iter().map(|_| Vec::new()).collect(),
        });
        bar.inc(1);
    }
    for repeat in 0..course.repeats {
        for (number, wave) in course.waves.iter().enumerate() {
            // Going first or last has its own cost, so the order turns.
            let order =
                (0..contenders.len()).map(|turn| (turn + number + repeat) % contenders.len());
            for contender in order {
                all[contender].by_wave[number].push(contenders[contender].run(wave)?);
                bar.inc(1);
            }
        }
    }
    Ok(all)
}

/// As `race`, for a fixed number of contenders.
pub fn heat<const N: usize>(
    label: &str,
    contenders: [&dyn Contender; N],
    course: &Course,
) -> Attempt<[Runs; N]> {
    let mut all = race(label, &contenders, course)?.into_iter();
    Ok(contenders.map(|_| all.next().expect("each contender has its runs")))
}

impl Runs {
    pub fn all(&self) -> impl Iterator<Item = &Run> {
        self.by_wave.iter().flatten()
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

    impl Contender for Noting<'_> {
        fn run(&self, wave: &Wave) -> Attempt<Run> {
            *self.1.borrow_mut() += &format!("{}{} ", self.0, wave[0]);
            Ok(Run::default())
        }
    }

    #[test]
    fn all_warm_up_and_then_take_turns_at_going_first() {
        let order = RefCell::default();
        let course = Course {
            waves: vec![vec![0], vec![1]],
            warm_up: vec![9],
            repeats: 2,
        };
        let contenders = [&Noting('a', &order) as &dyn Contender, &Noting('b', &order)];
        let [a, _] = heat("", contenders, &course).ok().unwrap();
        assert_eq!(*order.borrow(), "a9 b9 a0 b0 b1 a1 b0 a0 a1 b1 ");
        assert_eq!(a.all().count(), 4);
    }
}

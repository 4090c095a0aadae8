//! The prompts that are timed, and the batches in which they arrive.

use fastrand::Rng;

use super::options::Options;
use super::results::Conditions;
use crate::audit::Audit;
use crate::error::Error;
use crate::finding::{Code, Finding};
use crate::rules::Assessment;
use crate::rules::policy::Policy;
use crate::trial::live::Prompts;
use crate::trial::setup::{Encoded, Setup, distinct};
use crate::trial::{Attempt, Plan, PromptSet};

/// With fewer than this, the noise of timing cannot be estimated.
pub const LEAST_BATCHES: usize = 6;
const SEED: u64 = 0;

/// Requests that start together, as places in the workload.
pub type Batch = Vec<usize>;

pub struct Workload<'a> {
    pub plan: &'a Plan,
    /// Distinct, and at least one.
    pub prompts: Vec<Encoded<'a>>,
    too_long: usize,
}

/// What each runner is to run.
pub struct Schedule {
    pub batches: Vec<Batch>,
    /// The longest prompts, so that it also needs the most memory.
    pub warm_up: Batch,
    pub repeats: usize,
}

impl<'a> Workload<'a> {
    pub fn of(setup: &Setup<'a>, options: &Options) -> Attempt<Self> {
        let plan = setup.plan;
        let mode = &setup.plan.mode;
        let (fitting, too_long) =
            setup.that_fit(&plan.prompts, chosen(&plan.prompts, options.most_prompts))?;
        Self::new(plan, setup.in_mode(&fitting, mode), too_long)
    }

    pub fn for_servers(prompts: &Prompts<'a>, options: &Options) -> Attempt<Self> {
        let plan = prompts.plan;
        let (fitting, too_long) = prompts.that_fit(chosen(&plan.prompts, options.most_prompts))?;
        Self::new(plan, prompts.in_mode(fitting, &plan.mode), too_long)
    }

    fn new(
        plan: &'a Plan,
        in_mode: Result<Vec<Encoded<'a>>, String>,
        too_long: usize,
    ) -> Attempt<Self> {
        let prompts = in_mode.map(distinct).map_err(|reason| {
            Error::input(format!(
                "cannot measure with {}: {reason}",
                plan.mode.name()
            ))
        })?;
        if plan.max_new_tokens < 2 {
            let message =
                "the prefill gives the first token of an output, so with one nothing is drafted";
            return Err(Error::input(message).help("raise --max-new-tokens").into());
        }
        if prompts.is_empty() {
            let name = &plan.prompts.name;
            let new = plan.max_new_tokens;
            let message =
                format!("no prompt of {name} leaves the target room for {new} new tokens");
            return Err(Error::input(message).help("lower --max-new-tokens").into());
        }
        Ok(Self {
            plan,
            prompts,
            too_long,
        })
    }

    pub fn schedule(&self, concurrency: usize, repeats: usize) -> Schedule {
        let mut by_length: Vec<usize> = (0..self.prompts.len()).collect();
        by_length.sort_by_key(|place| std::cmp::Reverse(self.prompts[*place].ids.len()));
        Schedule {
            batches: batches(self.prompts.len(), concurrency),
            warm_up: by_length.into_iter().cycle().take(concurrency).collect(),
            repeats,
        }
    }

    /// With nothing yet said of where it ran.
    pub fn conditions(&self, runtime: &str, options: &Options) -> Conditions {
        let plan = self.plan;
        let count = self.prompts.len();
        let tokens: usize = self.prompts.iter().map(|prompt| prompt.ids.len()).sum();
        Conditions {
            runtime: runtime.to_owned(),
            hardware: None,
            stated_hardware: options.stated_hardware.clone(),
            server: None,
            baseline: None,
            other_traffic: false,
            cached_prompts: false,
            dtype: None,
            tree: None,
            prompt_set: plan.prompts.summary(count),
            prompts_too_long: self.too_long,
            prompts_repeated_at: options
                .concurrencies
                .iter()
                .copied()
                .filter(|concurrency| concurrency * batch_count(count, *concurrency) > count)
                .collect(),
            mean_prompt_tokens: tokens / count,
            max_new_tokens: plan.max_new_tokens,
            sampling: plan.mode.name().sampling,
            thinking: plan.mode.thinking,
            repeats: options.repeats,
        }
    }
}

/// Adds what encoding the prompts found. Advice on other prompts than the engine would build is
/// given only if the pair accepts that.
pub fn has_the_engines_prompts(
    audit: &Audit,
    found: Vec<Finding>,
    assessment: &mut Assessment,
) -> bool {
    assessment.findings.extend(found);
    let mut judged = assessment.clone();
    judged.judge(&audit.pair, Policy::default());
    judged
        .findings
        .iter()
        .all(|f| f.code != Code::OtherPrompt || f.allowed.is_some())
}

/// Up to `most` places, evenly spaced, since question files are sorted by category.
pub fn chosen(set: &PromptSet, most: usize) -> impl Iterator<Item = usize> + use<> {
    let all = set.prompts.len();
    let count = all.min(most);
    (0..count).map(move |number| number * all / count)
}

fn batch_count(prompts: usize, concurrency: usize) -> usize {
    prompts.div_ceil(concurrency).max(LEAST_BATCHES)
}

/// Every prompt comes once before any comes again, and every batch is full.
pub fn batches(prompts: usize, concurrency: usize) -> Vec<Batch> {
    let mut rng = Rng::with_seed(SEED);
    let shuffled = || {
        let mut places: Vec<usize> = (0..prompts).collect();
        rng.shuffle(&mut places);
        places
    };
    let mut arrivals = std::iter::repeat_with(shuffled).flatten();
    (0..batch_count(prompts, concurrency))
        .map(|_| arrivals.by_ref().take(concurrency).collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_are_full_and_share_the_prompts_evenly() {
        for (prompts, concurrency, count) in [(16, 1, 16), (16, 8, 6), (50, 4, 13), (1, 3, 6)] {
            let batches = batches(prompts, concurrency);
            assert_eq!(batches.len(), count);
            assert!(batches.iter().all(|batch| batch.len() == concurrency));
            let uses = |place| batches.concat().iter().filter(|p| **p == place).count();
            let uses: Vec<usize> = (0..prompts).map(uses).collect();
            let least = uses.iter().min().unwrap();
            let most = uses.iter().max().unwrap();
            assert!(*least >= 1 && most - least <= 1);
        }
    }
}

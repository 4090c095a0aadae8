//! The flags that `bench` and `sweep` share.

use std::path::PathBuf;

use clap::Args;
use clap::builder::RangedU64ValueParser;

use super::flags::{ModeFlags, Running};
use crate::bench::{AdaptiveOptions, Measured, Options};
use crate::error::{Error, Result};
use crate::pair::{self, Pair};
use crate::record::Locked;
use crate::report::Event;
use crate::rules::policy::Policy;
use crate::support::secrets::publishable;
use crate::trial::{Plan, PromptSet};

const MOST_CONCURRENCY: u64 = 4096;

pub fn from_one_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

#[derive(Args)]
#[command(next_help_heading = "When the pair is run")]
pub struct Measuring {
    #[command(flatten)]
    running: Running,
    /// Requests that start together; `bench` takes several, as in 1,4,16 [default: 1]
    #[arg(
        long,
        value_name = "N",
        value_delimiter = ',',
        conflicts_with = "batch_size"
    )]
    #[arg(value_parser = from_one_to(MOST_CONCURRENCY))]
    concurrency: Vec<usize>,
    /// How often each prompt is timed
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = from_one_to(1000))]
    repeats: usize,
    /// Take no more prompts than this, evenly spaced through the file
    #[arg(long, value_name = "N", default_value_t = 80, value_parser = from_one_to(1 << 20))]
    max_prompts: usize,
    /// Exit 1 if the pair is slower than no draft, and 3 if it seems so but that is not certain
    #[arg(long)]
    fail_if_slower: bool,
    /// The hardware in your own words, for the report; a server does not tell its own
    #[arg(long, value_name = "TEXT")]
    hardware: Option<String>,
    #[command(flatten)]
    mode: ModeFlags,
    #[command(flatten)]
    lengths: Lengths,
}

#[derive(Args)]
#[command(next_help_heading = "Adaptive draft length")]
struct Lengths {
    /// Also compare adaptive policies with every fixed length, on chains
    #[arg(long)]
    adaptive: bool,
    /// The longest chain
    #[arg(long, value_name = "N", default_value_t = 5, requires = "adaptive")]
    #[arg(value_parser = from_one_to(64))]
    max_length: usize,
    /// Stop drafting when the chain's probability is below this; several may be given
    #[arg(
        long,
        value_name = "P",
        value_delimiter = ',',
        default_value = "0.3,0.6"
    )]
    #[arg(requires = "adaptive", value_parser = probability)]
    threshold: Vec<f32>,
    /// Prompts on whose traces the predictor is trained [default: a built-in set]
    #[arg(long, value_name = "FILE", requires = "adaptive")]
    train_prompts: Option<PathBuf>,
    /// Use this predictor, or if there is no such file, train one into it [default: in the cache]
    #[arg(long, value_name = "FILE", requires = "adaptive")]
    predictor: Option<PathBuf>,
}

fn probability(text: &str) -> std::result::Result<f32, &'static str> {
    let number = text.trim().parse().ok().filter(|p| 0.0 < *p && *p <= 1.0);
    number.ok_or("give a probability above 0 and up to 1")
}

impl Measuring {
    pub fn plan(&self, pair: &Pair) -> Result<Plan> {
        Ok(Plan {
            mode: self.mode.mode()?,
            ..self.running.plan(pair)?
        })
    }

    pub fn options(&self) -> Result<Options> {
        let mode = self.mode.mode()?;
        let mut concurrencies = self.concurrency.clone();
        if concurrencies.is_empty() {
            concurrencies.push(mode.batch());
        }
        concurrencies.sort_unstable();
        concurrencies.dedup();
        if self.lengths.adaptive && !mode.name().is_greedy() {
            let message = "--adaptive needs greedy decoding: its labels and its oracle come from the one output";
            return Err(Error::input(message));
        }
        Ok(Options {
            concurrencies,
            repeats: self.repeats,
            most_prompts: self.max_prompts,
            stated_hardware: self.hardware.as_deref().map(publishable),
            adaptive: self
                .lengths
                .adaptive
                .then(|| self.lengths.options())
                .transpose()?,
        })
    }

    pub fn event(&self, pair: &Pair, mut measured: Measured, locked: Option<Locked>) -> Event {
        let verdict = measured.assessment.judge(pair, Policy::default());
        let of_speed = self.fail_if_slower.then(|| measured.require_speed());
        Event::Measured {
            verdict: measured.refusal(verdict).or(of_speed.flatten()),
            measured: Box::new(measured),
            locked: locked.map(Box::new),
        }
    }
}

impl Lengths {
    fn options(&self) -> Result<AdaptiveOptions> {
        self.predictor
            .as_deref()
            .map(pair::require_spare)
            .transpose()?;
        let mut thresholds = self.threshold.clone();
        thresholds.sort_by(f32::total_cmp);
        thresholds.dedup();
        Ok(AdaptiveOptions {
            longest: self.max_length,
            thresholds,
            training_prompts: self
                .train_prompts
                .as_deref()
                .map(PromptSet::read)
                .transpose()?,
            predictor: self.predictor.clone(),
        })
    }
}

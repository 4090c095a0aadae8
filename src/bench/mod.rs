//! Whether speculation is worth it: timed runs of the pair beside the plain target.

mod adaptive;
mod advice;
mod embedded;
mod figures;
mod hardware;
mod interval;
mod live;
mod measured;
mod options;
mod results;
mod shares;
#[cfg(test)]
mod simulation;
mod sweep;
mod timing;
mod trees;
mod view;
mod workload;

pub use interval::Figure;
pub use measured::{Measured, Measurement};
pub use options::{AdaptiveOptions, Options};
pub use results::{
    Adaptive, Benchmark, Conditions, Entry, Figures, Level, Outputs, Recommendation,
};
pub use sweep::Sweep;
pub use trees::Variations;

use self::embedded::Harness;
use self::workload::{Workload, has_the_engines_prompts};
use crate::audit::{Audit, Opened};
use crate::error::Result;
use crate::rules;
use crate::trial::Plan;
use crate::trial::setup::Setup;

pub fn bench(audit: &Audit, plan: &Plan, options: &Options) -> Result<Measured> {
    Measured::of_pair(audit, |assessment| {
        if let Some(servers) = &plan.servers {
            let benchmark = live::benchmark(audit, plan, servers, options, assessment)?;
            return Ok(benchmark.map(Measurement::Benchmark));
        }
        let setup = Setup::for_pair(audit, plan)?;
        let workload = Workload::of(&setup, options)?;
        if !has_the_engines_prompts(audit, setup.findings(), assessment) {
            return Ok(None);
        }
        let harness = Harness::load(&setup, &workload, options, &[])?;
        assessment.findings.extend(harness.gpu_timing());
        let mut benchmark = harness.benchmark(options)?;
        benchmark.adaptive = adaptive::measure(audit, &harness, options)?;
        Ok(Some(Measurement::Benchmark(benchmark)))
    })
}

/// The plain target against itself, which shows how much of a difference is noise.
pub fn bench_alone(target: &Opened, plan: &Plan, options: &Options) -> Result<Measured> {
    let assessment = rules::run_on_target(&target.checkpoint);
    let can_run = !assessment.rules_out_loading();
    Measured::new(assessment, None, can_run, |assessment| {
        let setup = Setup::for_target(target, plan)?;
        let workload = Workload::of(&setup, options)?;
        assessment.findings.extend(setup.findings());
        let harness = Harness::load(&setup, &workload, options, &[])?;
        assessment.findings.extend(harness.gpu_timing());
        Ok(Some(Measurement::Benchmark(harness.benchmark(options)?)))
    })
}

pub fn sweep(
    audit: Audit,
    plan: &Plan,
    options: &Options,
    variations: &Variations,
) -> Result<Measured> {
    let trees = variations.trees(&audit);
    Measured::of_pair(&audit, |assessment| {
        let setup = Setup::for_pair(&audit, plan)?;
        let workload = Workload::of(&setup, options)?;
        if !has_the_engines_prompts(&audit, setup.findings(), assessment) {
            return Ok(None);
        }
        let harness = Harness::load(&setup, &workload, options, &trees.shapes())?;
        assessment.findings.extend(harness.gpu_timing());
        let mut sweep = Sweep::run(&harness, trees, options)?;
        sweep.adaptive = adaptive::measure(&audit, &harness, options)?;
        Ok(Some(Measurement::Sweep(sweep)))
    })
}

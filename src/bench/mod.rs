//! Whether speculation is worth it: timed runs of the pair beside the plain target.

mod adaptive;
mod advice;
mod embedded;
mod figures;
mod hardware;
mod interval;
mod live;
mod race;
mod results;
mod shares;
#[cfg(test)]
mod simulation;
mod sweep;
mod trees;
mod view;
mod workload;

pub use adaptive::{Adaptive, AdaptiveOptions};
pub use interval::Figure;
pub use results::{Benchmark, Conditions, Entry, Figures, Level, Outputs, Recommendation};
pub use sweep::Sweep;
pub use trees::Variations;

use self::embedded::Rig;
use self::workload::Workload;
use crate::audit::{Audit, Opened, ResolvedPair};
use crate::error::Result;
use crate::finding::{Code, Finding, Severity, Verdict};
use crate::rules::policy::Policy;
use crate::rules::{self, Assessment};
use crate::trial::Plan;
use crate::trial::setup::{Halt, Setup};

type Attempt<T> = std::result::Result<T, Halt>;

pub struct Options {
    /// Ascending, and at least one.
    pub concurrencies: Vec<usize>,
    pub repeats: usize,
    pub most_prompts: usize,
    pub adaptive: Option<AdaptiveOptions>,
    pub stated_hardware: Option<String>,
}

pub struct Measured {
    pub assessment: Assessment,
    /// Absent where the target is compared with itself.
    pub deployment: Option<ResolvedPair>,
    /// Absent if the findings kept anything from being measured.
    pub measurement: Option<Measurement>,
}

#[expect(clippy::large_enum_variant, reason = "a run makes one")]
pub enum Measurement {
    Benchmark(Benchmark),
    Sweep(Sweep),
}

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
        let rig = Rig::load(&setup, &workload, options, &[])?;
        let mut benchmark = rig.benchmark(options)?;
        benchmark.adaptive = adaptive::compare(audit, &rig, options)?;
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
        let rig = Rig::load(&setup, &workload, options, &[])?;
        Ok(Some(Measurement::Benchmark(rig.benchmark(options)?)))
    })
}

pub fn sweep(
    mut audit: Audit,
    plan: &Plan,
    options: &Options,
    variations: &Variations,
) -> Result<Measured> {
    let trees = variations.trees(&mut audit);
    Measured::of_pair(&audit, |assessment| {
        let setup = Setup::for_pair(&audit, plan)?;
        let workload = Workload::of(&setup, options)?;
        if !has_the_engines_prompts(&audit, setup.findings(), assessment) {
            return Ok(None);
        }
        let rig = Rig::load(&setup, &workload, options, &trees.shapes())?;
        let mut sweep = Sweep::run(&rig, trees, options)?;
        sweep.adaptive = adaptive::compare(&audit, &rig, options)?;
        Ok(Some(Measurement::Sweep(sweep)))
    })
}

/// Adds what encoding the prompts found. Advice on other prompts than the engine would build is
/// given only if the pair accepts that.
fn has_the_engines_prompts(
    audit: &Audit,
    found: Vec<Finding>,
    assessment: &mut Assessment,
) -> bool {
    assessment.findings.extend(found);
    let mut judged = assessment.clone();
    judged.judge(&audit.pair, Policy::default());
    (judged.findings.iter()).all(|f| f.code != Code::OtherPrompt || f.allowed.is_some())
}

impl Measured {
    /// A pair that fails its audit gets no recommendation, however fast it is.
    fn of_pair(
        audit: &Audit,
        measure: impl FnOnce(&mut Assessment) -> Attempt<Option<Measurement>>,
    ) -> Result<Self> {
        let assessment = rules::run(&audit.subject());
        let can_run = !assessment.rules_out_a_trial(&audit.pair);
        Self::new(assessment, Some(audit.deployment()), can_run, measure)
    }

    fn new(
        mut assessment: Assessment,
        deployment: Option<ResolvedPair>,
        can_run: bool,
        measure: impl FnOnce(&mut Assessment) -> Attempt<Option<Measurement>>,
    ) -> Result<Self> {
        let mut measurement = None;
        match can_run.then(|| measure(&mut assessment)) {
            Some(Ok(measured)) => measurement = measured,
            Some(Err(Halt::Finding(finding))) => assessment.findings.push(*finding),
            Some(Err(Halt::Error(error))) => return Err(error),
            None => {}
        }
        Ok(Self {
            assessment,
            deployment,
            measurement,
        })
    }

    /// A measurement is no verdict, so there is one only where nothing could be measured.
    pub fn refusal(&self, verdict: Verdict) -> Option<Verdict> {
        (self.measurement.is_none()).then_some(verdict.min(Verdict::Unproven))
    }

    /// Adds a finding if the pair is slower than no draft, or seems so, and gives its verdict.
    pub fn require_speed(&mut self) -> Option<Verdict> {
        let finding = advice::slowdown(&match self.measurement.as_ref()? {
            Measurement::Benchmark(benchmark) => advice::speedups(&benchmark.levels),
            Measurement::Sweep(sweep) => vec![(sweep.concurrency, sweep.own_speedup)],
        })?;
        let verdict = match finding.severity() {
            Severity::Error => Verdict::Fail,
            _ => Verdict::Unproven,
        };
        self.assessment.findings.insert(0, finding);
        Some(verdict)
    }
}

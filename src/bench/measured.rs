//! A measurement, and the findings that allowed or prevented it.

use super::advice;
use super::results::Benchmark;
use super::sweep::Sweep;
use crate::audit::{Audit, ResolvedPair};
use crate::error::Result;
use crate::finding::{Severity, Verdict};
use crate::rules::{self, Assessment};
use crate::trial::{Attempt, Halt};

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

impl Measured {
    /// A pair that fails its audit gets no recommendation, however fast it is.
    pub(super) fn of_pair(
        audit: &Audit,
        measure: impl FnOnce(&mut Assessment) -> Attempt<Option<Measurement>>,
    ) -> Result<Self> {
        let assessment = rules::run(&audit.subject());
        let can_run = !assessment.rules_out_a_trial(&audit.pair);
        Self::new(assessment, Some(audit.deployment()), can_run, measure)
    }

    pub(super) fn new(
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
        self.measurement
            .is_none()
            .then_some(verdict.min(Verdict::Unproven))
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

//! A trial on a running engine, in place of the embedded runtime.

mod comparing;
mod connect;
mod divergence;
mod evidence;
mod identity;
mod measure;
mod prompts;
mod replay;
mod resolved;
mod settings;
mod steps;
mod verification;

pub use connect::Connected;
pub use prompts::Prompts;
pub use verification::Verification;

use self::measure::Measuring;
use super::halt::Halt;
use super::plan::{Plan, Servers, asked_for, modes};
use super::results::{Dtypes, ModeNotRun, Trial};
use super::setup::chosen_for;
use super::{artifacts, judge};
use crate::audit::{Audit, Opened};
use crate::error::ErrorKind;
use crate::finding::Finding;
use crate::pair::ModeTable;
use crate::runtime::Runnable;

const NOT_REPORTED: &str = "not reported";

/// The flags' mode and the trial. Absent if the server is not serving this pair.
pub(super) fn trial(
    audit: &Audit,
    plan: &Plan,
    servers: &Servers,
    findings: &mut Vec<Finding>,
) -> Result<Option<(ModeTable, Trial)>, Halt> {
    let served = Connected::speculative(audit, servers)?;
    findings.extend(served.findings.clone());
    if !served.is_usable() {
        return Ok(None);
    }
    let baseline = Connected::baseline(audit, servers, &served)?;
    findings.extend(baseline.iter().flat_map(|plain| plain.findings.clone()));
    let baseline = baseline.filter(Connected::is_usable);

    let prompts = Prompts::new(audit, plan, [&served].into_iter().chain(&baseline))?;
    let encoded = prompts.all()?;
    findings.extend(prompts.findings());
    let draft_positions = audit
        .draft
        .checkpoint
        .model
        .as_ref()
        .and_then(|m| m.max_positions);
    let asked = asked_for(plan, prompts.context_length, draft_positions, findings);
    let mut measuring = Measuring::new(&served, baseline.as_ref(), &prompts, draft_positions);
    let mut trial = blank(audit, plan, &served, encoded.len());
    trial.baseline = baseline.as_ref().map(|plain| plain.summary.clone());

    let default = ModeTable::default();
    trial.modes.extend(measuring.run(&default, &encoded)?.ok());
    if let Some(idle) = measuring.idle_finding() {
        findings.extend(measuring.findings());
        return Err(Halt::Finding(Box::new(idle)));
    }
    for mode in modes(audit, asked).iter().skip(1) {
        let chosen = measuring
            .can_run(mode)
            .and_then(|()| prompts.in_mode(chosen_for(mode, &encoded), mode));
        let reason = match chosen.map(|chosen| measuring.run(mode, &chosen)) {
            Ok(Ok(Ok(measured))) => {
                trial.modes.push(measured);
                continue;
            }
            Ok(Err(error)) if error.kind == ErrorKind::Input => served.without_address(&error),
            Ok(Err(error)) => return Err(error.into()),
            Ok(Ok(Err(reason))) | Err(reason) => reason,
        };
        let name = mode.name();
        trial.modes_not_run.push(ModeNotRun { name, reason });
    }
    findings.extend(measuring.findings());
    findings.extend(served.judge_draft_lengths(audit, measuring.total.longest_draft));
    let replayed = replay::finding(audit, &served, &measuring.written, findings)?;
    findings.extend(replayed);
    Ok(Some((asked, trial)))
}

/// All but the measurements.
fn blank(audit: &Audit, plan: &Plan, served: &Connected, prompts_used: usize) -> Trial {
    // The controls know how to break only the layouts that the embedded runtime runs.
    fn runnable(side: &Opened) -> Option<Runnable<'_>> {
        Runnable::new(&side.checkpoint, &side.source).ok()
    }
    let draft = runnable(&audit.target).and(runnable(&audit.draft));
    let controls = draft.map(|draft| artifacts::run(&audit.subject(), draft.model));
    let floor = audit
        .pair
        .intent
        .test
        .floor
        .unwrap_or_else(|| judge::default_floor(served.tree));
    let unknown = || NOT_REPORTED.to_owned();
    Trial {
        runtime: "live".to_owned(),
        server: Some(served.summary.clone()),
        device: served.summary.device.clone().unwrap_or_else(unknown),
        kernel: unknown(),
        dtype: Dtypes {
            target: unknown(),
            draft: unknown(),
            compute: served.summary.dtype.clone().unwrap_or_else(unknown),
            activations_quantised: None,
        },
        artifact_controls: controls.unwrap_or_default(),
        ..Trial::unmeasured(
            plan.prompts.summary(prompts_used),
            plan.max_new_tokens,
            floor,
        )
    }
}

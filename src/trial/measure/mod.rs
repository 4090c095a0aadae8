//! One trial from start to end: generation in each mode, or a probe where the target does not fit.

mod announcement;
mod context;
mod generation;
mod probing;
mod states;

use self::context::Context;
use super::diagnosis::layers_to_keep;
use super::halt::Attempt;
use super::plan::DEFAULT_MAX_NEW_TOKENS;
use super::results::Trial;
use super::setup::Setup;
use crate::audit::Audit;
use crate::pair::ModeTable;
use crate::runtime::ProbedDraft;
use crate::runtime::memory::{Need, Shortfall};
use crate::support::progress;

/// A target fits if it can take this many prompts of this length.
const SMALL_WORKLOAD: (usize, usize) = (8, 128);

pub fn trial<'a>(audit: &'a Audit, setup: &'a Setup<'a>, asked: ModeTable) -> Attempt<Trial> {
    let context = Context::new(audit, setup, asked);
    let (prompts, tokens) = SMALL_WORKLOAD;
    let least = setup
        .need(prompts, 1, tokens, DEFAULT_MAX_NEW_TOKENS)
        .and_states(
            &setup.target,
            prompts * tokens * layers_to_keep(setup).len(),
        );
    let draft = ProbedDraft::new(&setup.speculation().0, false);
    let probe = Need::to_probe(&setup.target, &draft, false);
    match (
        least.shortfall_on(setup.plan.device, &probe)?,
        &setup.plan.probe,
    ) {
        (Some(shortfall), asked) => {
            progress::log(&format!(
                "generation {}, so this is a probe",
                shortfall.figures
            ));
            let fits_on_disk = setup.target.fits_on_disk();
            let place = if shortfall.is_on_the_gpu {
                "on the GPU"
            } else {
                "in memory"
            };
            let mut reason = format!("the target does not fit {place}");
            if !fits_on_disk {
                reason += " or on disk";
            }
            if shortfall.is_on_the_gpu {
                reason = format!("{reason}; {}", Shortfall::SEVERAL_GPUS);
            }
            probing::run(&context, &reason, asked.is_some() || !fits_on_disk)
        }
        (None, Some(reason)) => probing::run(&context, reason, true),
        (None, None) => generation::run(&context),
    }
}

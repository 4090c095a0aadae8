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
    match (least.shortfall(setup.plan.backend)?, &setup.plan.probe) {
        (Some(figures), asked) => {
            progress::log(&format!("generation {figures}, so this is a probe"));
            let fits_on_disk = setup.target.fits_on_disk();
            let reason = if fits_on_disk {
                "the target does not fit in memory"
            } else {
                "the target does not fit in memory or on disk"
            };
            probing::run(&context, reason, asked.is_some() || !fits_on_disk)
        }
        (None, Some(reason)) => probing::run(&context, reason, true),
        (None, None) => generation::run(&context),
    }
}

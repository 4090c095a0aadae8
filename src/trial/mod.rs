//! Runs a pair: smoke generation beside negative controls, and plain generation.

mod artifacts;
mod chat;
mod compare;
pub mod generate;
mod judge;
mod looping;
mod prompts;
mod results;
mod setup;
mod smoke;
mod statistics;

use std::collections::HashSet;

pub use compare::Comparison;
pub use judge::findings;
pub use prompts::PromptSet;
pub use results::{Mode, PromptSummary, Trial};
pub use statistics::Estimate;

use self::results::Dtypes;
use self::setup::Setup;
use self::smoke::{PLAIN_BATCH, Smoke};
use crate::audit::Audit;
use crate::error::Result;
use crate::finding::{Code, Finding};
use crate::rules::Assessment;
use crate::runtime::{self, Kernel, Runnable};
use crate::support::text;

pub const DEFAULT_MAX_NEW_TOKENS: usize = 48;
const RULE: &str = "behaviour";

#[derive(Clone, Debug)]
pub struct Plan {
    pub prompts: PromptSet,
    pub max_new_tokens: usize,
}

/// Runs the trial if the audit allows, and adds what it shows to `assessment`.
pub fn run(audit: &Audit, plan: &Plan, assessment: &mut Assessment) -> Result<Option<Trial>> {
    if !audit.pair.speculates() {
        return Ok(None);
    }
    if assessment.rules_out_a_trial(&audit.pair) {
        assessment.skip(RULE, "the audit failed, so nothing was run");
        return Ok(None);
    }
    let outcome = match Setup::for_pair(audit, &plan.prompts, plan.max_new_tokens) {
        Ok(setup) => measure(audit, plan, setup)?,
        Err(finding) => Err(finding),
    };
    match outcome {
        Ok(trial) => {
            (assessment.findings).extend(judge::findings(&trial, &audit.pair));
            Ok(Some(trial))
        }
        Err(finding) => {
            assessment.findings.push(finding);
            assessment.skip(RULE, "the pair could not be run");
            Ok(None)
        }
    }
}

fn measure(
    audit: &Audit,
    plan: &Plan,
    mut setup: Setup,
) -> Result<std::result::Result<Trial, Finding>> {
    // A prompt given twice is no more evidence, and would narrow the interval.
    let mut seen = HashSet::new();
    setup.prompts.retain(|(_, ids)| seen.insert(ids.clone()));

    let (target, draft) = setup.load(&plan.prompts, PLAIN_BATCH.min(setup.prompts.len()))?;
    let (Some(draft), Some((runnable_draft, tree))) = (draft, &setup.draft) else {
        unreachable!("the setup of a pair has a draft");
    };
    let smoke = Smoke {
        target: &target,
        draft: &draft,
        tree: *tree,
        stop: &setup.stop,
    };
    let Some(mode) = runtime::on_pool(|| smoke.run(&setup.prompts))? else {
        return Ok(Err(not_finite()));
    };
    let dtype = |model: &Runnable| text::join(model.dtypes());
    Ok(Ok(Trial {
        runtime: "embedded".to_owned(),
        device: "cpu".to_owned(),
        kernel: Kernel::best().name(),
        dtype: Dtypes {
            target: dtype(&setup.target),
            draft: dtype(runnable_draft),
            compute: "F32".to_owned(),
        },
        prompt_set: PromptSummary {
            name: plan.prompts.name.clone(),
            digest: plan.prompts.digest(),
            count: setup.prompts.len(),
        },
        max_new_tokens: plan.max_new_tokens,
        floor: (audit.pair.intent.test.floor).unwrap_or_else(|| judge::default_floor(*tree)),
        modes: vec![mode],
        artifact_controls: artifacts::run(&audit.subject(), runnable_draft.model),
    }))
}

fn not_finite() -> Finding {
    Finding::new(
        Code::NotFinite,
        "the target's logits hold NaN or infinity",
        "its weights are damaged; get them again from where they were made or published",
    )
}

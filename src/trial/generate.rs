//! Plain generation, with or without the draft. It gives text and no verdict, so it also runs a
//! pair that is unproven or meant for another target.

use schemars::JsonSchema;
use serde::Serialize;

use super::Plan;
use super::setup::Setup;
use crate::audit::{Audit, Opened};
use crate::error::Result;
use crate::finding::Finding;
use crate::rules::{self, Assessment};
use crate::runtime::{self, Generation, Live, plain, speculate};
use crate::support::progress;

/// What one prompt gave.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Completion {
    pub id: String,
    pub prompt_ids: Vec<u32>,
    /// With the end token, if there was one.
    pub output_ids: Vec<u32>,
    pub text: String,
    /// Drafted tokens accepted at each verify step. Empty with no draft.
    pub accepted: Vec<usize>,
    /// From the first output token to the last: the target's prefill is left out.
    pub decode_seconds: f64,
}

pub struct Generated {
    pub assessment: Assessment,
    /// Absent if the findings kept anything from running.
    pub completions: Option<Vec<Completion>>,
}

pub fn with_draft(audit: &Audit, plan: &Plan) -> Result<Generated> {
    run(rules::run(&audit.subject()), plan, || {
        Setup::for_pair(audit, &plan.prompts, plan.max_new_tokens)
    })
}

pub fn without_draft(target: &Opened, plan: &Plan) -> Result<Generated> {
    run(rules::run_on_target(&target.checkpoint), plan, || {
        Setup::for_target(target, &plan.prompts, plan.max_new_tokens)
    })
}

fn run<'a>(
    mut assessment: Assessment,
    plan: &Plan,
    setup: impl FnOnce() -> std::result::Result<Setup<'a>, Finding>,
) -> Result<Generated> {
    let mut completions = None;
    if !assessment.rules_out_loading() {
        match setup() {
            Ok(setup) => completions = Some(complete(&setup, plan)?),
            Err(finding) => assessment.findings.push(finding),
        }
    }
    Ok(Generated {
        assessment,
        completions,
    })
}

fn complete(setup: &Setup, plan: &Plan) -> Result<Vec<Completion>> {
    let (target, draft) = setup.load(&plan.prompts, 1)?;
    let speculation = draft.zip(setup.draft.as_ref().map(|(_, tree)| *tree));
    let decode = |ids: &[u32]| match &speculation {
        Some((draft, tree)) => speculate(Live::new(&target), draft, *tree, ids, &setup.stop),
        None => {
            let transcript = plain::decode(&target, &[ids], &setup.stop)?.remove(0);
            Ok(Generation {
                output_ids: transcript.output().to_vec(),
                decode_seconds: transcript.decode_seconds,
                ..Generation::default()
            })
        }
    };
    let bar = progress::items("generating", setup.prompts.len());
    let mut completions = Vec::new();
    for (prompt, ids) in &setup.prompts {
        let generation = runtime::on_pool(|| decode(ids))?;
        completions.push(Completion {
            id: prompt.id.clone(),
            prompt_ids: ids.clone(),
            text: setup.encoder.decode(&generation.output_ids),
            output_ids: generation.output_ids,
            accepted: generation.accepted,
            decode_seconds: generation.decode_seconds,
        });
        bar.inc(1);
    }
    Ok(completions)
}

//! Plain generation, with or without the draft. It gives text and no verdict, so it also runs a
//! pair that is unproven or meant for another target.

use schemars::JsonSchema;
use serde::Serialize;

use super::halt::Halt;
use super::plan::Plan;
use super::setup::{Encoded, Setup, longest, sampler};
use crate::audit::{Audit, Opened};
use crate::error::{Error, Result};
use crate::pair::{Pair, TreeShape};
use crate::rules::{self, Assessment};
use crate::runtime::{Decoding, Generation, Request, Runnable, TargetVerifier, plain, speculate};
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
    /// The target's pass over the prompt.
    pub prefill_seconds: f64,
    /// From the first output token to the last: the target's prefill is left out. A batch shares its time.
    pub decode_seconds: f64,
    /// The part of that in which the target verified trees.
    pub verify_seconds: f64,
}

pub struct Generated {
    pub assessment: Assessment,
    /// Absent if the findings kept anything from running.
    pub completions: Option<Vec<Completion>>,
}

pub fn with_draft(audit: &Audit, plan: &Plan, seed: u64) -> Result<Generated> {
    run(rules::run(&audit.subject()), seed, || {
        Setup::for_pair(audit, plan)
    })
}

pub fn without_draft(pair: &Pair, target: &Opened, plan: &Plan, seed: u64) -> Result<Generated> {
    run(rules::run_on_target(&target.checkpoint), seed, || {
        Setup::for_target_of(Some(pair), target, plan)
    })
}

fn run<'a>(
    mut assessment: Assessment,
    seed: u64,
    setup: impl FnOnce() -> std::result::Result<Setup<'a>, Halt>,
) -> Result<Generated> {
    let mut completions = None;
    if !assessment.rules_out_loading() {
        match setup().and_then(|setup| Ok((complete(&setup, seed)?, setup.findings()))) {
            Ok((completed, findings)) => {
                completions = Some(completed);
                assessment.findings.extend(findings);
            }
            Err(Halt::Finding(finding)) => assessment.findings.push(*finding),
            Err(Halt::Error(error)) => return Err(error),
        }
    }
    Ok(Generated {
        assessment,
        completions,
    })
}

fn complete(setup: &Setup, seed: u64) -> std::result::Result<Vec<Completion>, Halt> {
    let mode = &setup.plan.mode;
    let stop = &setup.stop;
    let prompts = setup.in_mode(&setup.prompts()?, mode);
    let prompts = prompts.map_err(|reason| {
        Error::input(format!("cannot generate with {}: {reason}", mode.name()))
    })?;
    let batch = mode.batch().min(prompts.len());
    let backend = setup
        .need(batch, batch, longest(&prompts), stop.max_new_tokens)
        .device(setup.plan.device)?;

    let target = setup.target.open(backend)?.load_target()?;
    let load = |(draft, tree): &(Runnable, TreeShape)| {
        Ok::<_, Error>((draft.open(backend)?.load_draft(&target.embeddings)?, *tree))
    };
    let speculation = setup.draft.as_ref().map(load).transpose()?;
    let sampler = sampler(mode);
    let decode = |batch: &[Request]| -> Result<Vec<Generation>> {
        let Some((draft, tree)) = &speculation else {
            let decoding = Decoding {
                stop: stop.clone(),
                sampler,
            };
            let results = plain::decode(&target, batch, &decoding)?.into_iter();
            return Ok(results.map(|plain| plain.generation).collect());
        };
        let results = speculate(
            &TargetVerifier {
                target: &target,
                sampler,
            },
            draft,
            *tree,
            batch,
            stop,
        )?;
        Ok(results
            .into_iter()
            .map(|(generation, _)| generation)
            .collect())
    };

    let bar = progress::items("generating", prompts.len());
    let mut generations = Vec::new();
    for batch in
        Request::all(prompts.iter().map(|prompt| &prompt.ids[..]), seed).chunks(mode.batch())
    {
        generations.extend(decode(batch)?);
        bar.inc(batch.len() as u64);
    }
    let completion = |(Encoded { prompt, ids }, generation): (Encoded, Generation)| Completion {
        id: prompt.id.clone(),
        prompt_ids: ids,
        text: setup.encoder.decode(&generation.output_ids),
        output_ids: generation.output_ids,
        accepted: generation.accepted,
        prefill_seconds: generation.prefill_seconds,
        decode_seconds: generation.decode_seconds,
        verify_seconds: generation.verify_seconds,
    };
    Ok(prompts
        .into_iter()
        .zip(generations)
        .map(completion)
        .collect())
}

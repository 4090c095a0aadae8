//! Gets the pair's length predictor: a saved one, or one trained on its traces. It is never evaluated
//! on a prompt that it has seen.

use std::collections::BTreeSet;

use candle_core::Tensor;

use super::file::{self, Label};
use crate::audit::Audit;
use crate::bench::embedded::Harness;
use crate::bench::options::AdaptiveOptions;
use crate::bench::results::Learned;
use crate::bench::workload;
use crate::error::{Error, Result};
use crate::runtime::predictor::{self, Examples, Predictor};
use crate::runtime::{Request, Trace, trace};
use crate::support::digest::Digest;
use crate::support::progress;
use crate::trial::statistics::rounded;
use crate::trial::{Attempt, PromptSet};

const BUILT_IN_NAME: &str = "lengths-1";
const BUILT_IN: &str = include_str!("lengths-1.txt");
const MOST_TRAINING_PROMPTS: usize = 2000;
const LEAST_TRAINING_PROMPTS: usize = 4;
/// One prompt in this many decides when training ends.
const HELD_OUT_EVERY: usize = 6;
const BATCH: usize = 8;

pub fn traces(
    harness: &Harness,
    label: &str,
    requests: &[Request],
    longest: usize,
) -> Result<Vec<Trace>> {
    let setup = harness.setup;
    let bar = progress::items(label, requests.len());
    let tokens = requests
        .iter()
        .map(|request| request.prompt.len())
        .max()
        .unwrap_or(0);
    setup
        .need(BATCH, BATCH, tokens, setup.stop.max_new_tokens + longest)
        .require(harness.target.backend)?;
    let mut traces = Vec::new();
    for batch in requests.chunks(BATCH) {
        traces.extend(trace(
            &harness.target,
            harness.draft(),
            longest,
            batch,
            &setup.stop,
        )?);
        bar.inc(batch.len() as u64);
    }
    Ok(traces)
}

/// `measured` has the traces of the workload.
pub fn predictor(
    audit: &Audit,
    harness: &Harness,
    options: &AdaptiveOptions,
    measured: &[Trace],
) -> Attempt<(Predictor, Learned)> {
    let mark =
        |ids: &[u32]| Digest::sha256(&Vec::from_iter(ids.iter().flat_map(|id| id.to_le_bytes())));
    let measured_prompts: BTreeSet<Digest> =
        harness.requests.iter().map(|r| mark(r.prompt)).collect();
    let built_in = built_in();
    let set = options.training_prompts.as_ref().unwrap_or(&built_in);
    let (prompts, _) = harness
        .setup
        .that_fit(set, workload::chosen(set, MOST_TRAINING_PROMPTS))?;
    let mut prompts = harness
        .setup
        .in_mode(&prompts, &harness.setup.plan.mode)
        .map_err(|reason| Error::input(format!("cannot train on {}: {reason}", set.name)))?;
    let mut seen = measured_prompts.clone();
    prompts.retain(|prompt| seen.insert(mark(&prompt.ids)));

    let mut label = Label::of(
        audit,
        options.longest,
        &set.name,
        harness.setup.stop.max_new_tokens,
    )?;
    label.prompts = prompts.iter().map(|prompt| mark(&prompt.ids)).collect();
    let path = options
        .predictor
        .clone()
        .or_else(|| label.place_in_the_cache());
    let hidden = harness.setup.target.model.hidden;
    let saved = match path.as_deref().filter(|path| path.exists()) {
        Some(path) if options.predictor.is_some() => {
            Some(file::read(path, &label, hidden, &measured_prompts)?)
        }
        // The cache is ours, so what is wrong there is replaced.
        Some(path) => file::read(path, &label, hidden, &measured_prompts).ok(),
        None => None,
    };

    let trained_now = saved.is_none();
    let (predictor, label, digest) = match saved {
        Some(saved) => saved,
        None => {
            let requests = Request::all(prompts.iter().map(|prompt| &prompt.ids[..]), 0);
            let mut traces = traces(harness, "tracing to train", &requests, options.longest)?;
            traces.retain(|trace| !trace.reaches.is_empty());
            label.positions = traces.iter().map(|trace| trace.reaches.len()).sum();
            let predictor = train(&traces, &set.name, options.longest)?;
            let digest = file::write(path.as_deref(), &predictor, &label)?;
            (predictor, label, digest)
        }
    };

    let Examples { inputs, lengths } = examples(measured.iter())?;
    let constant = vec![predictor::best_constant(&lengths); lengths.len()];
    let learned = Learned {
        digest,
        file: path.map(|path| path.display().to_string()),
        trained_now,
        training_set: label.training_set,
        training_prompts: label.prompts.len(),
        training_positions: label.positions,
        loss: rounded(predictor::loss_of(&predictor.lengths(&inputs)?, &lengths)?),
        constant_loss: rounded(predictor::loss_of(&constant, &lengths)?),
    };
    Ok((predictor, learned))
}

fn built_in() -> PromptSet {
    let mut set = PromptSet::from_texts(&Vec::from_iter(BUILT_IN.lines().map(str::to_owned)));
    set.name = BUILT_IN_NAME.to_owned();
    set
}

fn train(traces: &[Trace], set: &str, longest: usize) -> Result<Predictor> {
    if traces.len() < LEAST_TRAINING_PROMPTS {
        let message = format!(
            "{set} has {} prompts with output that are not also measured, and training needs {LEAST_TRAINING_PROMPTS}",
            traces.len()
        );
        return Err(Error::input(message).help("give other prompts with --train-prompts"));
    }
    let part = |is_held_out: bool| {
        let numbered = traces.iter().enumerate();
        let chosen = numbered.filter(|(number, _)| (number % HELD_OUT_EVERY == 0) == is_held_out);
        examples(chosen.map(|(_, trace)| trace))
    };
    let _bar = progress::items("training the predictor", 1);
    Predictor::train(&part(false)?, &part(true)?, longest)
}

fn examples<'a>(traces: impl Iterator<Item = &'a Trace>) -> Result<Examples> {
    let traces: Vec<&Trace> = traces.filter(|trace| !trace.reaches.is_empty()).collect();
    if traces.is_empty() {
        let message = "no output goes beyond its first token, so there is no length to choose";
        return Err(Error::input(message).help("raise --max-new-tokens, or use other prompts"));
    }
    Ok(Examples {
        inputs: Tensor::cat(&Vec::from_iter(traces.iter().map(|trace| &trace.inputs)), 0)?,
        lengths: traces
            .iter()
            .flat_map(|trace| &trace.reaches)
            .copied()
            .collect(),
    })
}

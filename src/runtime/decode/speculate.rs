//! The speculative decode loop.

use std::time::Instant;

use candle_core::Tensor;

use super::propose::{Drafter, Drafting};
use super::verifier::{Transcript, Verifier};
use super::{Generation, Request, Round, Stop, Stopwatch};
use crate::error::Result;
use crate::pair::TreeShape;
use crate::runtime::backend::tree;
use crate::runtime::draft::Draft;

struct Progress<S> {
    number: usize,
    target: S,
    draft: Drafting,
    generation: Generation,
}

/// Decodes with a tree of one shape, and keeps what a replay needs.
pub fn speculate<V: Verifier>(
    target: &V,
    draft: &Draft,
    shape: TreeShape,
    requests: &[Request],
    stop: &Stop,
) -> Result<Vec<(Generation, Transcript)>> {
    let mut features = vec![Vec::new(); requests.len()];
    let keep = |number: usize, rows: &Tensor| features[number].push(rows.clone());
    let generations = decode(target, &Drafter::new(draft, shape), requests, stop, keep)?;
    let finish = |((generation, features), request): ((Generation, Vec<Tensor>), &Request)| {
        let transcript = Transcript {
            tokens: [request.prompt, &generation.output_ids].concat(),
            features: Tensor::cat(&features, 0)?,
        };
        Ok((generation, transcript))
    };
    let all = generations.into_iter().zip(features).zip(requests);
    all.map(finish).collect()
}

/// Decodes the requests as one batch, which each leaves when it is done. `witness` sees the features
/// that the draft is given, with the number of their request.
pub fn decode<V: Verifier>(
    target: &V,
    drafter: &Drafter,
    requests: &[Request],
    stop: &Stop,
    mut witness: impl FnMut(usize, &Tensor),
) -> Result<Vec<Generation>> {
    let (on, started, mut all) = (drafter.draft.on, Instant::now(), Vec::new());
    let mut watch = Stopwatch::start(on);
    for (number, request) in requests.iter().enumerate() {
        let (sequence, root, features) = target.prefill(number, *request)?;
        let prefill_seconds = watch.lap()?;
        witness(number, &features);
        all.push(Progress {
            number,
            target: sequence,
            draft: drafter.start(request.prompt, &features, root)?,
            generation: Generation {
                output_ids: vec![root],
                prefill_seconds,
                intake_seconds: watch.lap()?,
                first_token_seconds: started.elapsed().as_secs_f64(),
                ..Generation::default()
            },
        });
    }
    let prefill_seconds: f64 = all.iter().map(|p| p.generation.prefill_seconds).sum();

    let mut running: Vec<&mut Progress<V::Sequence>> = all.iter_mut().collect();
    loop {
        running.retain_mut(|Progress { generation, .. }| {
            generation.decode_seconds = started.elapsed().as_secs_f64() - prefill_seconds;
            !stop.is_reached(&generation.output_ids)
        });
        if running.is_empty() {
            break;
        }
        let histories = running.iter().map(|p| {
            let output = &p.generation.output_ids[..];
            (p.number, output, V::last_state(&p.target))
        });
        let wanted = drafter.pace.shape(drafter.shape, histories)?;
        let policy_seconds = watch.lap()?;
        let (mut targets, mut drafts): (Vec<_>, Vec<_>) = running
            .iter_mut()
            .map(|p| (&mut p.target, &mut p.draft))
            .unzip();

        let seeds = (wanted.steps > 0).then(|| drafter.extend(&mut drafts));
        let extend_seconds = watch.lap()?;
        let (candidates, shape) = drafter.propose(seeds.transpose()?, wanted, &mut drafts)?;
        let draft_seconds = watch.lap()?;
        let trees = match shape.steps {
            0 => tree::build(&candidates, shape),
            _ => on.build(&candidates, shape)?,
        };
        let tree_seconds = watch.lap()?;
        let (verified, features) = target.verify(&mut targets, &trees, shape.steps)?;
        let verify_seconds = watch.lap()?;

        for (request, (progress, features)) in running.iter_mut().zip(features).enumerate() {
            let (accepted_tokens, generation) =
                (verified.emitted(request), &mut progress.generation);
            let kept = accepted_tokens
                .iter()
                .position(|id| stop.ids.contains(id))
                .unwrap_or(accepted_tokens.len() - 1);
            if generation.accepted.iter().all(|earlier| *earlier < kept) {
                let at = generation.output_ids.len() - 1;
                generation.best_round = Some(Round::of(&trees, &verified, request, at, kept));
            }
            generation.output_ids.extend(&accepted_tokens[..=kept]);
            generation.accepted.push(kept);
            generation.drafted += shape.draft_tokens - 1;
            generation.policy_seconds += policy_seconds;
            generation.extend_seconds += extend_seconds;
            generation.draft_seconds += draft_seconds;
            generation.tree_seconds += tree_seconds;
            generation.verify_seconds += verify_seconds;
            witness(progress.number, &features);
            progress.draft.accept(accepted_tokens, features);
        }
        watch.lap()?;
    }

    let finish = |Progress { mut generation, .. }| {
        generation.output_ids.truncate(stop.max_new_tokens);
        generation
    };
    Ok(all.into_iter().map(finish).collect())
}

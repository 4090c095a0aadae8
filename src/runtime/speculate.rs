//! The speculative decode loop.

use std::time::Instant;

use candle_core::Tensor;

use super::decoding::{Generation, Request, Stop};
use super::draft::Draft;
use super::propose::{Drafting, propose};
use super::verifier::{Transcript, Verifier};
use crate::error::Result;
use crate::pair::TreeShape;

struct Progress<S> {
    target: S,
    draft: Drafting,
    generation: Generation,
    features: Vec<Tensor>,
}

/// Decodes the requests as one batch, which each leaves when it is done.
pub fn speculate<V: Verifier>(
    target: &V,
    draft: &Draft,
    shape: TreeShape,
    requests: &[Request],
    stop: &Stop,
) -> Result<Vec<(Generation, Transcript)>> {
    let (started, mut all) = (Instant::now(), Vec::new());
    for (number, request) in requests.iter().enumerate() {
        let began = Instant::now();
        let (sequence, root, features) = target.prefill(number, *request)?;
        all.push(Progress {
            generation: Generation {
                output_ids: vec![root],
                prefill_seconds: began.elapsed().as_secs_f64(),
                ..Generation::default()
            },
            target: sequence,
            draft: Drafting::start(draft, request.prompt, &features, root)?,
            features: vec![features],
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
        let (mut targets, mut drafts): (Vec<_>, Vec<_>) = running
            .iter_mut()
            .map(|p| (&mut p.target, &mut p.draft))
            .unzip();

        let trees = draft
            .on
            .build(&propose(draft, shape, &mut drafts)?, shape)?;
        let began = Instant::now();
        let (verified, features) = target.verify(&mut targets, &trees, shape.steps)?;
        let verify_seconds = began.elapsed().as_secs_f64();

        for (request, (progress, features)) in running.iter_mut().zip(features).enumerate() {
            let news = verified.emitted(request);
            let kept = news
                .iter()
                .position(|id| stop.ids.contains(id))
                .unwrap_or(news.len() - 1);
            progress.generation.output_ids.extend(&news[..=kept]);
            progress.generation.accepted.push(kept);
            progress.generation.verify_seconds += verify_seconds;
            progress.features.push(features.clone());
            progress.draft.hear(news, features);
        }
    }

    let finish = |(mut progress, request): (Progress<V::Sequence>, &Request)| {
        progress.generation.output_ids.truncate(stop.max_new_tokens);
        let transcript = Transcript {
            tokens: [request.prompt, &progress.generation.output_ids].concat(),
            features: Tensor::cat(&progress.features, 0)?,
        };
        Ok((progress.generation, transcript))
    };
    all.into_iter().zip(requests).map(finish).collect()
}

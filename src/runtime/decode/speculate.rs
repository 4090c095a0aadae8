//! The speculative decode loop.

use super::generation::Generation;
use super::observer::{Observer, Phase};
use super::propose::{DraftSequence, Drafter};
use super::request::{Request, Stop};
use super::verifier::{Transcript, Verifier};
use crate::error::Result;
use crate::pair::TreeShape;
use crate::runtime::backend::Buffer;
use crate::runtime::draft::Draft;

struct Sequence<T> {
    /// Of its request.
    number: usize,
    target: T,
    draft: DraftSequence,
    output: Vec<u32>,
}

/// Decodes the requests as one batch, which each leaves when it is done.
fn run<V: Verifier>(
    target: &V,
    drafter: &Drafter,
    requests: &[Request],
    stop: &Stop,
    observer: &mut Observer,
) -> Result<()> {
    let mut batch = prefill(target, drafter, requests, observer)?;
    loop {
        batch.retain(|sequence| !stop.is_reached(&sequence.output));
        if batch.is_empty() {
            return Ok(());
        }
        observer.begin(batch.iter().map(|sequence| sequence.number));

        // Choose how far to draft, and draft a tree for each sequence.
        let histories = batch
            .iter()
            .map(|s| (s.number, &s.output[..], V::last_state(&s.target)));
        let shape = drafter.policy.shape(drafter.shape, histories)?;
        observer.end(Phase::Policy)?;
        let (mut targets, mut drafts): (Vec<_>, Vec<_>) = batch
            .iter_mut()
            .map(|s| (&mut s.target, &mut s.draft))
            .unzip();
        let (trees, steps) = drafter.draft_trees(shape, &mut drafts, observer)?;

        // One pass of the target finds each tree's accepted path, and commits only that.
        let (verified, hidden_states) = target.verify(&mut targets, &trees, steps)?;
        observer.end(Phase::Verify)?;

        // Emit the path and the target's own next token, which is the next tree's root.
        for (place, (sequence, hidden_states)) in batch.iter_mut().zip(hidden_states).enumerate() {
            let tokens = verified.emitted(place);
            let emitted = stop.cut(&tokens);
            observer.round(place, &trees, &verified, emitted, &hidden_states);
            sequence.output.extend(emitted);
            sequence.draft.accept(&tokens, hidden_states);
        }
    }
}

fn prefill<V: Verifier>(
    target: &V,
    drafter: &Drafter,
    requests: &[Request],
    observer: &mut Observer,
) -> Result<Vec<Sequence<V::Sequence>>> {
    let mut batch = Vec::new();
    for (number, request) in requests.iter().enumerate() {
        observer.begin([number]);
        let (target, root, hidden_states) = target.prefill(number, *request)?;
        observer.end(Phase::Prefill)?;
        let draft = drafter.prefill(request.prompt, &hidden_states, root)?;
        observer.end(Phase::DraftPrefill)?;
        observer.first_token(number, root, &hidden_states);
        batch.push(Sequence {
            number,
            target,
            draft,
            output: vec![root],
        });
    }
    Ok(batch)
}

pub fn decode(
    target: &impl Verifier,
    drafter: &Drafter,
    requests: &[Request],
    stop: &Stop,
) -> Result<Vec<Generation>> {
    let mut observer = Observer::new(drafter.draft.backend, requests.len(), false);
    run(target, drafter, requests, stop, &mut observer)?;
    Ok(observer.finish(stop.max_new_tokens))
}

/// Decodes with a tree of one shape, and keeps what a replay needs.
pub fn speculate(
    target: &impl Verifier,
    draft: &Draft,
    shape: TreeShape,
    requests: &[Request],
    stop: &Stop,
) -> Result<Vec<(Generation, Transcript)>> {
    let mut observer = Observer::new(draft.backend, requests.len(), true);
    run(
        target,
        &Drafter::new(draft, shape),
        requests,
        stop,
        &mut observer,
    )?;
    let hidden_states = observer.hidden_states.take().unwrap_or_default();
    let generations = observer.finish(stop.max_new_tokens);

    let mut results = Vec::new();
    for ((request, generation), rows) in requests.iter().zip(generations).zip(hidden_states) {
        let transcript = Transcript {
            tokens: [request.prompt, &generation.output_ids].concat(),
            hidden_states: Buffer::join_rows(&rows)?,
        };
        results.push((generation, transcript));
    }
    Ok(results)
}

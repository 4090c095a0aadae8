//! How often a draft names the target's own next token, along a fixed text.
//!
//! A chain starts at every token of the answer. At each further depth the draft is given the text's
//! next token and its own state, as it would be had its last guess been that token.

use candle_core::Tensor;

use super::chunks;
use super::decode::verifier::Transcript;
use super::draft::Draft;
use super::reading::{Reading, SCORED_ROWS};
use super::state::Segment;
use crate::error::Result;

/// For each depth, whether each guess was right. `transcript` has the features that the draft gets.
pub fn hits(
    draft: &Draft,
    reading: &Reading,
    transcript: &Transcript,
    depth: usize,
) -> Result<Vec<Vec<bool>>> {
    let mut hits = Vec::new();
    for (skipped, states) in states(draft, transcript, reading.text.prompt_length, depth)?
        .iter()
        .enumerate()
    {
        let guesses = likeliest_rows(draft, states, 1)?;
        let pairs = guesses.iter().zip(&reading.choices[skipped..]);
        let is_right = |(rows, choice): (&Vec<usize>, &u32)| draft.target_ids[rows[0]] == *choice;
        hits.push(pairs.map(is_right).collect());
    }
    hits.resize(depth, Vec::new());
    Ok(hits)
}

/// For each guess at this depth, the `count` likeliest rows of the draft's head, the best first.
pub fn rankings(
    draft: &Draft,
    reading: &Reading,
    taps: &[usize],
    depth: usize,
    count: usize,
) -> Result<Vec<Vec<usize>>> {
    let transcript = reading.transcript(taps)?;
    match states(draft, &transcript, reading.text.prompt_length, depth)?.get(depth - 1) {
        Some(states) => likeliest_rows(draft, states, count),
        None => Ok(Vec::new()),
    }
}

fn likeliest_rows(draft: &Draft, states: &Tensor, count: usize) -> Result<Vec<Vec<usize>>> {
    let mut rankings = Vec::new();
    for (first, rows) in chunks(states.dim(0)?, SCORED_ROWS) {
        let logits = draft.logits(&states.narrow(0, first, rows)?)?;
        let ranked = draft.on.top_k(&logits, count.min(logits.dim(1)?))?;
        rankings.extend(
            ranked
                .iter()
                .map(|best| best.iter().map(|e| e.index).collect()),
        );
    }
    Ok(rankings)
}

/// For each depth that the text is long enough for, the draft's state in the chain from each token
/// after the first `prompt_length`.
pub(super) fn states(
    draft: &Draft,
    transcript: &Transcript,
    prompt_length: usize,
    depth: usize,
) -> Result<Vec<Tensor>> {
    let (tokens, shift) = (&transcript.tokens, usize::from(draft.reads_features()));
    let (mut cache, chains) = (draft.new_cache(), tokens.len() - prompt_length);
    let first_root = prompt_length - shift;
    let all = draft.take_in(&tokens[shift..], &transcript.features, &mut cache)?;
    let mut states = vec![all.narrow(0, first_root, chains)?];

    // Where in the cache each later depth's rows begin.
    let mut starts = Vec::new();
    for step in 1..depth.min(chains) {
        let (rows, cached) = (chains - step, cache.rows());
        starts.push(cached);
        let mut mask = vec![false; rows * (cached + rows)];
        for (chain, sees) in mask.chunks_mut(cached + rows).enumerate() {
            sees[..=first_root + chain].fill(true);
            starts.iter().for_each(|start| sees[start + chain] = true);
        }
        let segment = Segment {
            cache: &mut cache,
            positions: (first_root + step..).take(rows).collect(),
            mask: Some(&mask),
        };
        let before = states[step - 1].narrow(0, 0, rows)?;
        states.push(draft.forward(&tokens[prompt_length + step..], &before, &mut [segment])?);
    }
    Ok(states)
}

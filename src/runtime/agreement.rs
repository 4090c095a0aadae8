//! How often a draft names the target's own next token, along a fixed text.
//!
//! A chain starts at every token of the answer. At each further depth the draft is given the text's
//! next token and its own state, as it would be had its last guess been that token.

use candle_core::Tensor;

use super::decode::verifier::Transcript;
use super::draft::Draft;
use super::reading::Reading;
use super::rows::{SCORED_ROWS, chunks};
use crate::error::Result;

/// For each depth, whether each guess was right. `transcript` has the hidden states that the draft gets.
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
        let ranked = draft.backend.top_k(&logits, count.min(logits.dim(1)?))?;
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
    let tokens = &transcript.tokens;
    let shift = usize::from(draft.reads_hidden_states());
    let chains = tokens.len() - prompt_length;
    let mut state = draft.new_state();
    let all = draft.prefill(&tokens[shift..], &transcript.hidden_states, &mut state)?;
    let mut states = vec![all.narrow(0, prompt_length - shift, chains)?];

    // The chains' roots are the last committed rows, and each depth's rows follow the last depth's.
    let mut first_parent = -(chains as i32);
    let mut pending = 0;
    for step in 1..depth.min(chains) {
        let rows = chains - step;
        if !draft.reads_hidden_states() {
            // It reads only tokens, so its chains are the text itself.
            states.push(states[0].narrow(0, step, rows)?);
            continue;
        }
        let parents: Vec<i32> = (first_parent..).take(rows).collect();
        let before = states[step - 1].narrow(0, 0, rows)?;
        states.push(draft.forward(
            &tokens[prompt_length + step..],
            &before,
            [state.branch(&parents)],
        )?);
        first_parent = pending;
        pending += rows as i32;
    }
    Ok(states)
}

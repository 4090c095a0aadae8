//! How often a draft names the target's own next token, along a fixed text.
//!
//! A chain starts at every token of the answer. At each further depth the draft is given the text's
//! next token and its own state, as it would be had its last guess been that token. A block
//! draft is given only the token, for its Markov head or its selector.

use super::backend::Buffer;
use super::backend::top_k::Ranked;
use super::decode::verifier::Transcript;
use super::draft::{Block, Blocks, Draft};
use super::reading::Reading;
use super::rows::{CHUNK_ROWS, SCORED_ROWS, chunks};
use crate::error::Result;

/// For each depth, whether each guess was right. `transcript` has the hidden states that the draft gets.
pub fn hits(
    draft: &Draft,
    reading: &Reading,
    transcript: &Transcript,
    depth: usize,
) -> Result<Vec<Vec<bool>>> {
    let prompt_length = reading.text.prompt_length;
    let by_depth = match draft.block() {
        Some(block) => {
            let anchors = Vec::from_iter(prompt_length..transcript.tokens.len());
            in_blocks((draft, block), transcript, &anchors, depth, 1)?
        }
        None => {
            let states = states(draft, transcript, prompt_length, depth)?;
            let each = states.iter().map(|own| likeliest_rows(draft, own, 1));
            each.collect::<Result<_>>()?
        }
    };
    let mut hits = Vec::new();
    for (skipped, guesses) in by_depth.iter().enumerate() {
        let pairs = guesses.iter().zip(reading.choices.iter().skip(skipped));
        let is_right = |(rows, choice): (&Vec<usize>, &u32)| draft.target_ids[rows[0]] == *choice;
        hits.push(pairs.map(is_right).collect());
    }
    hits.resize(depth, Vec::new());
    Ok(hits)
}

/// For each guess at this depth, the `count` likeliest rows of the draft's head, the best first.
/// A block draft's faults may show only after its first token, so it guesses each token once, with
/// the first few positions of blocks that follow one another.
pub fn rankings(
    draft: &Draft,
    reading: &Reading,
    taps: &[usize],
    depth: usize,
    count: usize,
) -> Result<Vec<Vec<usize>>> {
    let transcript = reading.transcript(taps)?;
    if let Some(block) = draft.block() {
        let answer = reading.text.prompt_length..transcript.tokens.len();
        let anchors = Vec::from_iter(answer.clone().step_by(block.judged));
        let by_depth = in_blocks((draft, block), &transcript, &anchors, block.judged, count)?;
        // A block that is too short makes no guess.
        let guess = |at: usize| Some(by_depth.get(at % block.judged)?[at / block.judged].clone());
        return Ok(Vec::from_iter(
            (0..answer.len()).map(|at| guess(at).unwrap_or_default()),
        ));
    }
    match states(draft, &transcript, reading.text.prompt_length, depth)?.get(depth - 1) {
        Some(states) => likeliest_rows(draft, states, count),
        None => Ok(Vec::new()),
    }
}

fn likeliest_rows(draft: &Draft, states: &Buffer, count: usize) -> Result<Vec<Vec<usize>>> {
    let mut rankings = Vec::new();
    for (first, rows) in chunks(states.rows(), SCORED_ROWS) {
        let logits = draft.logits(&states.narrow_rows(first, rows)?)?;
        rankings.extend(ranked(draft, &logits, count)?);
    }
    Ok(rankings)
}

fn ranked(draft: &Draft, logits: &Buffer, count: usize) -> Result<Vec<Vec<usize>>> {
    let all = draft.backend.top_k(logits, count.min(logits.columns()))?;
    let rows = |best: &Vec<Ranked>| best.iter().map(|entry| entry.index).collect();
    Ok(all.iter().map(rows).collect())
}

/// For each depth that a block has, the `count` likeliest rows in the block at each of `anchors`.
fn in_blocks(
    (draft, block): (&Draft, &Block),
    transcript: &Transcript,
    anchors: &[usize],
    depth: usize,
    count: usize,
) -> Result<Vec<Vec<Vec<usize>>>> {
    let tokens = &transcript.tokens;
    let mut state = draft.new_state();
    draft.prefill(&tokens[1..], &transcript.hidden_states, &mut state)?;
    let scored = depth.clamp(1, block.drafted);
    let together = (SCORED_ROWS / scored).min(CHUNK_ROWS / block.size_for(block.drafted));
    let mut by_depth = vec![Vec::new(); scored];
    for anchors in anchors.chunks(together.max(1)) {
        let tokens_after = |ahead: usize| {
            let token = |anchor: &usize| tokens[(anchor + ahead).min(tokens.len() - 1)];
            Vec::from_iter(anchors.iter().map(token))
        };
        let follows = anchors.iter().map(|at| *at as i32 - tokens.len() as i32);
        let blocks = Blocks {
            sequences: vec![(&mut state, follows.collect())],
            anchors: &tokens_after(0),
            drafted: block.drafted,
            scored,
        };
        let mut filled = draft.fill(block, blocks)?;
        for (ahead, rankings) in by_depth.iter_mut().enumerate() {
            let logits = filled.next_logits(&tokens_after(ahead))?;
            rankings.extend(ranked(draft, &logits, count)?);
        }
    }
    Ok(by_depth)
}

/// For each depth that the text is long enough for, the draft's state in the chain from each token
/// after the first `prompt_length`.
pub(super) fn states(
    draft: &Draft,
    transcript: &Transcript,
    prompt_length: usize,
    depth: usize,
) -> Result<Vec<Buffer>> {
    let tokens = &transcript.tokens;
    let shift = usize::from(draft.reads_hidden_states());
    let chains = tokens.len() - prompt_length;
    let mut state = draft.new_state();
    let all = draft.prefill(&tokens[shift..], &transcript.hidden_states, &mut state)?;
    let mut states = vec![all.narrow_rows(prompt_length - shift, chains)?];

    // The chains' roots are the last committed rows, and each depth's rows follow the last depth's.
    let mut first_parent = -(chains as i32);
    let mut pending = 0;
    for step in 1..depth.min(chains) {
        let rows = chains - step;
        if !draft.reads_hidden_states() {
            // It reads only tokens, so its chains are the text itself.
            states.push(states[0].narrow_rows(step, rows)?);
            continue;
        }
        let parents: Vec<i32> = (first_parent..).take(rows).collect();
        let before = states[step - 1].narrow_rows(0, rows)?;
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

//! Greedy output against the baseline's. Engines are not batch-invariant, so two sound servers may
//! differ, but only where the baseline itself finds both tokens about as likely.

use super::prompts::Prompts;
use crate::engine::Server;
use crate::engine::live::Completion;
use crate::error::Result;

/// In logits. Those of bf16 are 0.125 to 0.25 apart, and a token that is wrong is off by several.
pub const NEAR_TIE: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Divergence {
    None,
    NearTie(usize),
    /// They differ, and the engine gave too little to say whether rounding explains it.
    Unjudged,
    Differs,
}

/// An output with its ids, or where the engine left some out, the ids of its text.
pub struct Output {
    pub completion: Completion,
    pub ids: Vec<u32>,
}

impl Output {
    pub fn of(completion: Completion, prompts: &Prompts) -> Self {
        let of_text = || prompts.encoder.tokenize(&completion.text, false).ok();
        let mut ids = completion.ids.clone().or_else(of_text).unwrap_or_default();
        ids.truncate(prompts.plan.max_new_tokens);
        Self { completion, ids }
    }
}

pub fn between(
    baseline: &Server,
    prompt: &[u32],
    plain: &Output,
    ours: &Output,
) -> Result<Divergence> {
    let are_exact = plain.completion.ids.is_some() && ours.completion.ids.is_some();
    if (are_exact && plain.ids == ours.ids)
        || (!are_exact && plain.completion.text == ours.completion.text)
    {
        return Ok(Divergence::None);
    }
    let pairs = plain.ids.iter().zip(&ours.ids);
    let at = pairs.take_while(|(a, b)| a == b).count();
    // Text can be split in other places than it was generated, and does not show the end token.
    let unexplained = if are_exact {
        Divergence::Differs
    } else {
        Divergence::Unjudged
    };
    let (Some(_), Some(token)) = (plain.ids.get(at), ours.ids.get(at)) else {
        return Ok(unexplained);
    };
    let likeliest = baseline.likeliest(&[prompt, &ours.ids[..at]].concat())?;
    let logs = || likeliest.iter().map(|(_, log)| *log);
    let Some((best, least)) = logs().reduce(f64::max).zip(logs().reduce(f64::min)) else {
        return Ok(Divergence::Unjudged);
    };
    Ok(match likeliest.iter().find(|(id, _)| id == token) {
        Some((_, log)) if best - log <= NEAR_TIE => Divergence::NearTie(at),
        None if best - least <= NEAR_TIE => Divergence::Unjudged,
        _ => unexplained,
    })
}

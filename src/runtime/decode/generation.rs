//! What comes of a decode.

#[derive(Clone, Debug, Default)]
pub struct Generation {
    /// With the stop token, if there was one.
    pub output_ids: Vec<u32>,
    /// Drafted tokens accepted at each verify step. The last step may go past `max_new_tokens`.
    pub accepted: Vec<usize>,
    /// Tokens that were drafted and verified, over all the steps.
    pub drafted: usize,
    /// One for each verify step.
    pub rounds: Vec<Round>,
    /// From the start of the batch, whose prompts are prefilled one by one.
    pub first_token_seconds: f64,
    /// The target's pass over the prompt.
    pub prefill_seconds: f64,
    /// From when the whole batch has its first tokens.
    pub decode_seconds: f64,
    /// The parts of that: the draft's pass over the prompt, and then the phases of its rounds.
    pub draft_prefill_seconds: f64,
    pub policy_seconds: f64,
    pub extend_seconds: f64,
    pub draft_seconds: f64,
    pub tree_seconds: f64,
    pub verify_seconds: f64,
}

/// One request's tree, and what the target made of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    /// Which output token is its root.
    pub at: usize,
    pub tokens: Vec<u32>,
    pub parents: Vec<Option<usize>>,
    /// The accepted nodes, the root first.
    pub path: Vec<usize>,
}

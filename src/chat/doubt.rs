//! A reason why a prompt may not be the one that the engine would build.

use std::fmt::Display;

/// The way out wherever a prompt cannot be reproduced.
pub const AS_IDS: &str = "give the prompts as `input_ids`, which the engine's /tokenize makes";

/// It goes into records, so it quotes no prompt.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Doubt {
    pub cause: String,
    pub help: String,
}

impl Doubt {
    pub fn new(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            help: help.into(),
        }
    }

    /// For what only the engine can do.
    pub fn left_to_the_engine(cause: impl Into<String>) -> Self {
        Self::new(cause, AS_IDS)
    }

    pub fn refused(engine: impl Display, what: &str) -> Self {
        let cause = format!("{engine} refuses a request with {what}");
        Self::new(cause, "correct the request, or remove it from the file")
    }

    pub fn without_a_template() -> Self {
        Self::new(
            "the target has no chat template, and engines refuse `messages` without one, so their \
             text was run bare",
            "name the server's template with `--chat-template` in `[engine] args`; for a base \
             model, give each prompt as `prompt`",
        )
    }
}

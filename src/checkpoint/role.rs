//! What a model's file is for, by its name.

use schemars::JsonSchema;
use serde::Serialize;

use super::{CARD, TOKENIZERS, shards, template};

/// What a model's file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Weights,
    Config,
    Tokenizer,
    ChatTemplate,
    Code,
    Card,
}

impl Role {
    pub fn of(name: &str) -> Self {
        let tokenizer_parts = [
            template::CONFIG,
            template::SPECIAL_TOKENS,
            "added_tokens.json",
            "merges.txt",
        ];
        match name {
            CARD => Self::Card,
            template::JINJA | template::PROCESSOR => Self::ChatTemplate,
            _ if TOKENIZERS.contains(&name) || tokenizer_parts.contains(&name) => Self::Tokenizer,
            _ if name.ends_with(".py") => Self::Code,
            _ if name.ends_with(".json") && !shards::is_index(name) => Self::Config,
            _ => Self::Weights,
        }
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::ChatTemplate => f.write_str("chat template"),
            other => other.serialize(f),
        }
    }
}

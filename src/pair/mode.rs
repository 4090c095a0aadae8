//! A way of decoding that production uses.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::limits::{MOST_BATCH_SIZE, MOST_PROMPT_TOKENS};
use crate::support::text::join;

const GREEDY: &str = "greedy";

/// Sampling settings, a batch size and a kind of prompt. With no keys it is greedy decoding of one prompt at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModeTable {
    /// 0 is greedy. When absent it is 1 beside `top_k` or `top_p`, and otherwise 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.0))]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub top_k: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.0, max = 1.0))]
    pub top_p: Option<f64>,
    /// Prompts that are decoded together; 1 when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MOST_BATCH_SIZE))]
    pub batch_size: Option<usize>,
    /// The chat template's thinking switch; the template's own default when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<bool>,
    /// Prompts are lengthened to this many tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MOST_PROMPT_TOKENS))]
    pub prompt_tokens: Option<usize>,
}

/// A mode as reports and records name it. Modes that decode alike have one name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModeName {
    /// `greedy`, or such as `temperature 0.7, top-k 20, top-p 0.9`. A comparison of probes has `probe`.
    pub sampling: String,
    pub batch_size: usize,
    /// Absent where the chat template was left to its default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thinking: Option<bool>,
    /// The length to which prompts were lengthened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt_tokens: Option<usize>,
}

impl ModeTable {
    /// The key that has no usable value, and why.
    pub fn fault(&self) -> Option<(&'static str, &'static str)> {
        let faults = [
            (
                self.temperature.is_some_and(|t| !t.is_finite() || t < 0.0),
                ("temperature", "`temperature` must be 0 or more"),
            ),
            (
                self.top_k == Some(0),
                ("top_k", "`top_k` must be 1 or more"),
            ),
            (
                self.top_p.is_some_and(|p| !(p > 0.0 && p <= 1.0)),
                ("top_p", "`top_p` must be above 0 and at most 1"),
            ),
            (
                !(1..=MOST_BATCH_SIZE).contains(&self.batch()),
                ("batch_size", "`batch_size` must be from 1 to 4096"),
            ),
            (
                self.prompt_tokens
                    .is_some_and(|n| !(1..=MOST_PROMPT_TOKENS).contains(&n)),
                (
                    "prompt_tokens",
                    "`prompt_tokens` must be from 1 to 16777216",
                ),
            ),
        ];
        faults
            .into_iter()
            .find_map(|(is_bad, fault)| is_bad.then_some(fault))
    }

    pub fn temperature(&self) -> f64 {
        let truncates = self.top_k.is_some() || self.top_p.is_some();
        match self.top_k {
            Some(1) => 0.0,
            _ => self.temperature.unwrap_or(f64::from(truncates)),
        }
    }

    pub fn batch(&self) -> usize {
        self.batch_size.unwrap_or(1)
    }

    pub fn name(&self) -> ModeName {
        ModeName {
            sampling: self.sampling(),
            batch_size: self.batch(),
            thinking: self.thinking,
            prompt_tokens: self.prompt_tokens,
        }
    }

    fn sampling(&self) -> String {
        if self.temperature() == 0.0 {
            return GREEDY.to_owned();
        }
        let parts = [
            Some(format!("temperature {}", self.temperature())),
            self.top_k.map(|k| format!("top-k {k}")),
            self.top_p
                .filter(|p| *p < 1.0)
                .map(|p| format!("top-p {p}")),
        ];
        join(parts.into_iter().flatten())
    }
}

impl ModeName {
    pub fn is_greedy(&self) -> bool {
        self.sampling == GREEDY
    }
}

impl fmt::Display for ModeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            Some(format!("{}, batch {}", self.sampling, self.batch_size)),
            self.thinking
                .map(|is_on| format!("thinking {}", if is_on { "on" } else { "off" })),
            self.prompt_tokens
                .map(|tokens| format!("prompts of at least {tokens} tokens")),
        ];
        f.write_str(&join(parts.into_iter().flatten()))
    }
}

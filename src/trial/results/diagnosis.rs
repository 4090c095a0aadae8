//! What a search for a fix found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::finding::Fix;
use crate::support::text::{count, percent};
use crate::trial::statistics::Estimate;

/// The search for a better way to read the draft.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    /// Each kind of change that was tried.
    pub tried: Vec<String>,
    /// How many other ways to read the draft were run, those with several changes included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variants: Option<usize>,
    /// The share of first guesses that are right, with the draft as it is.
    pub agreement: f64,
    /// The change that clearly helps, if one does.
    #[serde(rename = "mend")]
    pub fix: Option<ConfirmedFix>,
    /// With no engine named: a change that one engine makes by itself, and with which the trial ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub one_engine: Option<ConfirmedFix>,
    /// The hidden state that an MTP layer does better on, and that its engine does not give it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wiring: Option<ConfirmedFix>,
}

/// A change, and what it does on texts that had no part in choosing it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConfirmedFix {
    pub change: String,
    /// The depth at which agreement was measured.
    pub depth: usize,
    pub before: f64,
    pub after: f64,
    pub gain: Estimate,
    pub prompts: usize,
    /// The keys of the draft's config that make the change, each with dots between its parts, and
    /// their values. `help` also has any change that the weights or the server need.
    pub settings: Map<String, Value>,
    pub help: String,
    #[serde(skip)]
    pub by_an_engine: Option<Loading>,
    #[serde(skip)]
    pub fixes: Vec<Fix>,
}

/// A change that some engine makes by itself when it loads a pair.
#[derive(Clone, Debug, PartialEq)]
pub enum Loading {
    TargetsEmbedding,
    Taps(Vec<usize>),
}

impl ConfirmedFix {
    pub fn effect(&self) -> String {
        let depth = match self.depth {
            1 => String::new(),
            depth => format!(" at depth {depth}"),
        };
        format!(
            "with {} agreement{depth} rises from {} to {}, on {} that had no part in choosing it",
            self.change,
            percent(self.before),
            percent(self.after),
            count(self.prompts, "prompt")
        )
    }
}

impl Diagnosis {
    /// In words, if no fix was found.
    pub fn nothing_helps(&self) -> Option<String> {
        let ways = count(self.variants.unwrap_or(self.tried.len()), "other way");
        (self.fix.is_none() && self.wiring.is_none())
            .then(|| format!("none of {ways} to read the draft clearly helps"))
    }
}

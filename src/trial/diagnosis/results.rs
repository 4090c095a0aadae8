//! What a diagnosis found, as reports and records hold it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::finding::{Code, Finding};
use crate::support::text::{count, percent};
use crate::trial::Estimate;
use crate::trial::judge::PROBE_FLOOR;

/// The search for a better way to read the draft.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    /// Each change that was tried.
    pub tried: Vec<String>,
    /// The share of first guesses that are right, with the draft as it is.
    pub agreement: f64,
    /// The change that clearly helps, if one does.
    pub mend: Option<Mend>,
}

/// A change, and what it does on texts that had no part in choosing it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mend {
    pub change: String,
    /// The depth at which agreement was measured.
    pub depth: usize,
    pub before: f64,
    pub after: f64,
    pub gain: Estimate,
    pub prompts: usize,
    /// The keys of the draft's config that make the change, each with dots between its parts, and
    /// their values. Empty where the weights or the server must change.
    pub settings: Map<String, Value>,
    pub help: String,
}

impl Diagnosis {
    pub fn finding(&self) -> Finding {
        if let Some(mend) = &self.mend {
            let depth = if mend.depth > 1 {
                format!(" at depth {}", mend.depth)
            } else {
                String::new()
            };
            let message = format!(
                "with {} agreement{depth} rises from {} to {}, on {} that had no part in choosing it",
                mend.change,
                percent(mend.before),
                percent(mend.after),
                count(mend.prompts, "prompt")
            );
            return Finding::new(Code::Mend, message, &mend.help);
        }
        let message = format!(
            "the draft names the target's next token {} of the time, and none of {} clearly helps",
            percent(self.agreement),
            count(self.tried.len(), "usual change")
        );
        match self.agreement < PROBE_FLOOR {
            true => Finding::new(
                Code::NoMend,
                format!("{message}; its weights probably belong to another target"),
                "use a draft that was trained for this target, or export these weights again",
            ),
            false => Finding::new(
                Code::NoMend,
                message,
                "a fault that costs only a few points would not show here",
            ),
        }
    }
}

//! Codes, severities and verdicts.

mod code;
mod explanation;
mod fix;
mod label;
mod release_span;
mod severity;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::secrets;

pub use code::{Code, Waiver};
pub use explanation::Explanation;
pub use fix::{Fix, Layout, TargetIds, TensorFix};
pub use label::{Document, Label, Location, Side};
pub use release_span::ReleaseSpan;
pub use severity::{Severity, Verdict};

#[derive(Clone, Debug)]
pub struct Finding {
    pub code: Code,
    pub message: String,
    pub help: String,
    /// The place at fault comes first.
    pub labels: Vec<Label>,
    /// Empty unless the fix is mechanical and certain.
    pub fixes: Vec<Fix>,
    /// The pair file's reason for accepting this finding.
    pub allowed: Option<String>,
    /// Empty unless several releases of the engine were judged, and only these have it.
    pub releases: Vec<ReleaseSpan>,
}

impl Finding {
    /// Rules quote flags' values, so any secret in the words is left out here.
    pub fn new(code: Code, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            code,
            message: secrets::redact(&message.into()),
            help: secrets::redact(&help.into()),
            labels: Vec::new(),
            fixes: Vec::new(),
            allowed: None,
            releases: Vec::new(),
        }
    }

    pub fn at(mut self, label: impl Into<Option<Label>>) -> Self {
        self.labels.extend(label.into());
        self
    }

    pub fn fixed_by(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        self.fixes.extend(fixes);
        self
    }

    pub fn severity(&self) -> Severity {
        self.code.severity()
    }

    pub fn entry(&self) -> FindingEntry {
        FindingEntry {
            code: self.code.id().to_owned(),
            severity: self.severity(),
            message: self.message.clone(),
            help: self.help.clone(),
            locations: self.labels.iter().map(Label::location).collect(),
            allowed: self.allowed.clone(),
        }
    }
}

/// A finding as reports and records hold it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FindingEntry {
    /// A stable name, such as `interface::hidden-width`.
    pub code: String,
    pub severity: Severity,
    pub message: String,
    /// How to fix it, or what would settle it.
    pub help: String,
    pub locations: Vec<Location>,
    /// The reason given in `[[allow]]`, where the pair file accepts this finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed: Option<String>,
}

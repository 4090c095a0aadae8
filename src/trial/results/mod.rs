//! What a trial found, as reports and records hold it.

mod diagnosis;
mod probe;
mod server;
mod trial;

pub use diagnosis::{ConfirmedFix, Diagnosis, Loading};
pub use probe::{Probe, ProbeControl, ProbedText, ProbedTree};
pub use server::ServerSummary;
pub use trial::{
    ArtifactControl, BehaviouralControl, Dtypes, Mode, ModeNotRun, PromptResult, Trial,
};

//! What commands hand over to be reported.

use std::path::{Path, PathBuf};

use crate::bench::Measured;
use crate::engine::listing::Listing;
use crate::export::Exported;
use crate::finding::{Explanation, Severity, Verdict};
use crate::outcome::Outcome;
use crate::pair::{self, Pair, RepoId};
use crate::provenance::catalogue::Declared;
use crate::record::changes::Change;
use crate::record::{Locked, LogEntry, Record, Stored};
use crate::rules::Assessment;
use crate::trial::Comparison;
use crate::trial::generate::Generated;
use crate::workflow::every_release::EveryRelease;
use crate::workflow::fix::Fixed;
use crate::workflow::restore::Restoration;
use crate::workflow::scan::Scan;
use crate::workflow::sync::Synced;
use crate::workflow::upgrade::Upgraded;
use crate::workflow::verify::Verified;

/// What a command has to say about one pair, or about none.
pub enum Event {
    Judged {
        outcome: Box<Outcome>,
        locked: Option<Box<Locked>>,
    },
    JudgedOnEveryRelease(Box<EveryRelease>),
    Generated {
        generated: Generated,
        /// Only where findings kept the pair from running, or a prompt was not the engine's.
        verdict: Option<Verdict>,
    },
    Measured {
        measured: Box<Measured>,
        /// Only where nothing could be measured, or `--fail-if-slower` is not met.
        verdict: Option<Verdict>,
        locked: Option<Box<Locked>>,
    },
    Created {
        path: PathBuf,
        assessment: Assessment,
        is_deployed: bool,
    },
    Scanned(Box<Scan>),
    Verified(Box<Verified>),
    Upgraded(Box<Upgraded>),
    Fixed(Box<Fixed>),
    Restored(Box<Restoration>),
    Synced(Synced),
    Exported(Exported),
    Logged(Vec<LogEntry>),
    Shown(Box<Stored>),
    Compared(Box<Compared>),
    Suggested {
        target: RepoId,
        drafts: Vec<Declared>,
    },
    Listed(Vec<Listing>),
    Explained(Vec<Explanation>),
    Completions(String),
}

/// Two records side by side.
pub struct Compared {
    pub from: Record,
    pub to: Record,
    pub changes: Vec<Change>,
    pub comparisons: Vec<Comparison>,
}

/// Which pair an event is of.
#[derive(Clone)]
pub struct About {
    pub name: String,
    /// Absent for a pair that is given by flags alone.
    pub file: Option<PathBuf>,
}

impl About {
    pub fn unnamed(pair: &Pair) -> Self {
        Self {
            name: pair.draft.as_ref().unwrap_or(&pair.target).short_name(),
            file: None,
        }
    }

    pub fn pair(file: &Path) -> Self {
        Self {
            name: pair::name_of(file),
            file: Some(file.to_owned()),
        }
    }
}

impl Event {
    pub(super) fn verdict(&self) -> Option<Verdict> {
        match self {
            Self::Judged { outcome, .. } => Some(outcome.verdict),
            Self::JudgedOnEveryRelease(every) => Some(every.outcome.verdict),
            Self::Scanned(scan) => scan.verdict(),
            Self::Verified(verified) => Some(verified.verdict),
            Self::Synced(synced) => Some(synced.verdict),
            Self::Upgraded(upgraded) => Some(upgraded.outcome.verdict),
            Self::Fixed(fixed) => Some(fixed.outcome.verdict),
            // A restore judges nothing, but it can be refused.
            Self::Restored(restored) => Some(restored.verdict).filter(|v| *v != Verdict::Pass),
            Self::Created { assessment, .. } => assessment
                .findings
                .iter()
                .any(|f| f.severity() == Severity::Error && f.allowed.is_none())
                .then_some(Verdict::Fail),
            Self::Generated { verdict, .. }
            | Self::Measured { verdict, .. }
            | Self::Exported(Exported { verdict, .. }) => *verdict,
            _ => None,
        }
    }

    pub fn judged(outcome: Outcome, locked: Option<Locked>) -> Self {
        Self::Judged {
            outcome: Box::new(outcome),
            locked: locked.map(Box::new),
        }
    }
}

//! A record in the forms that other tools take.

pub mod cyclonedx;
pub mod in_toto;
pub mod launch;

use std::path::{Path, PathBuf};

use crate::audit::ModelEntry;
use crate::finding::{Finding, Verdict};
use crate::rules::Assessment;
use crate::support::digest::Digest;

#[derive(Default)]
pub struct Exported {
    pub assessment: Assessment,
    /// Only where findings stood in the way, or leave the export in doubt.
    pub verdict: Option<Verdict>,
    /// What is to be printed.
    pub text: Option<String>,
    pub written: Option<PathBuf>,
}

impl Exported {
    pub fn text(text: String) -> Self {
        Self {
            text: Some(text),
            ..Self::default()
        }
    }

    pub fn refused(findings: Vec<Finding>) -> Self {
        Self {
            assessment: Assessment {
                findings,
                ..Assessment::default()
            },
            verdict: Some(Verdict::Fail),
            ..Self::default()
        }
    }
}

/// One digest for a model, by the recipe of OpenSSF model signing: the SHA-256 of its files' raw
/// SHA-256 digests, in the order of their paths. Files known only by a git id are left out.
fn model_digest(model: &ModelEntry) -> Digest {
    let mut files: Vec<_> = model.files.iter().collect();
    files.sort_by_key(|&(name, _)| Path::new(name));
    let digests = files.iter().filter_map(|(_, file)| match &file.digest {
        Digest::Sha256(hex) => hex::decode(hex).ok(),
        Digest::GitBlob(_) => None,
    });
    Digest::sha256(&digests.collect::<Vec<_>>().concat())
}

//! The findings on every release of an engine, each once, with the releases that it holds for.

use std::collections::HashMap;

use super::judge::without_release;
use crate::engine::{Release, Tables, Version};
use crate::finding::{Finding, Severity};
use crate::support::text::join;

/// What follows this in a message says only which releases the finding holds for.
pub const BEFORE_ITS_RELEASES: &str = "; that is ";

pub struct Held {
    /// As it is on the newest of them.
    pub finding: Finding,
    releases: Vec<Version>,
}

impl Held {
    /// `judged` has the oldest release first, and the result has the newest's findings first.
    pub fn gather(judged: Vec<(Release, Vec<Finding>)>) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        let mut places: HashMap<_, Vec<usize>> = HashMap::new();
        for (release, findings) in judged.into_iter().rev() {
            for finding in findings {
                let (code, what) = without_release(&finding, &release);
                // One release may say the same of two places.
                let alike = places.entry((code.id(), what)).or_default();
                match alike.iter().find(|own| !all[**own].is_on(release.version)) {
                    Some(place) => all[*place].releases.push(release.version),
                    None => {
                        alike.push(all.len());
                        let releases = vec![release.version];
                        all.push(Self { finding, releases });
                    }
                }
            }
        }
        all
    }

    pub fn is_on(&self, release: Version) -> bool {
        self.releases.contains(&release)
    }

    pub fn is_error(&self) -> bool {
        self.finding.severity() == Severity::Error
    }

    /// The finding, which names its releases unless they are all that there are.
    pub fn with_its_releases(&self, tables: &Tables) -> Finding {
        let mut finding = self.finding.clone();
        let others = tables.spans_where(|release| !self.is_on(release));
        if !others.is_empty() {
            finding.releases = tables.spans_where(|release| self.is_on(release));
            finding.message += &format!(
                "{BEFORE_ITS_RELEASES}true of {} {}, and not of {}",
                tables.id,
                join(&finding.releases),
                join(others)
            );
        }
        finding
    }
}

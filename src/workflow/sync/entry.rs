//! One `[[deployment]]`, as a server that is to start the record.

use std::path::Path;

use super::changes;
use crate::deploy::Files;
use crate::engine::launch::edit::{Change, Goal, Left};
use crate::engine::launch::{Deployed, Given};
use crate::finding::{Code, Finding};
use crate::pair::Pair;
use crate::record::Record;
use crate::workflow::deployment::{Difference, Drift, Expected};

const WITH_THE_REST: &str =
    "`sync` makes all of a server's changes or none, so run it again once the others are made";

pub struct Entry<'a> {
    expected: Expected<'a>,
    index: usize,
    /// As the files are before any edit.
    found: Result<(Deployed, Drift), Box<Finding>>,
}

impl<'a> Entry<'a> {
    pub fn all(pair: &'a Pair, record: &'a Record, given: &Given, files: &Files) -> Vec<Self> {
        let entry = |index| {
            let expected = Expected::new(pair, record, given);
            let found = expected.find(index, files).map(|server| {
                let drift = expected.compare(&server);
                (server, drift)
            });
            Self {
                expected,
                index,
                found,
            }
        };
        (0..pair.intent.deployment.len()).map(entry).collect()
    }

    fn differences(&self) -> impl Iterator<Item = &Difference> {
        self.found.iter().flat_map(|(_, drift)| &drift.differences)
    }

    /// The file that starts its server, if that differs, and only in ways that an edit could mend.
    pub fn file_to_edit(&self) -> Option<&Path> {
        let (server, drift) = self.found.as_ref().ok()?;
        let can_be_edited = server.reading.launchable().is_some()
            && !drift.differences.is_empty()
            && drift.differences.iter().all(|own| own.remedy.is_none());
        can_be_edited.then(|| Path::new(&server.started.at.document.title))
    }

    pub fn settings(&self) -> impl Iterator<Item = String> {
        self.differences().map(|own| own.setting.to_string())
    }

    /// The open values, behind which the server may still differ, and the flags that stop it.
    pub fn doubts(&self) -> impl Iterator<Item = Finding> {
        self.found
            .iter()
            .flat_map(|(_, drift)| open_values(drift))
            .cloned()
    }

    /// For a server that stays as it is, because of what is `left` or needs more than an edit.
    pub fn findings(&self, left: &[Left]) -> Vec<Finding> {
        let server = match &self.found {
            Ok((server, _)) => server,
            Err(finding) => return vec![(**finding).clone()],
        };
        let cause = |difference: &Difference| {
            let name = changes::of(self.expected.record, server, difference).map(|own| own.name);
            left.iter()
                .find(|own| own.name.is_some() && own.name == name)
        };
        let is_at_fault = |own: &Difference| own.remedy.is_some() || cause(own).is_some();
        let of_all = left
            .first()
            .filter(|_| !self.differences().any(is_at_fault));
        let finding = |difference: &Difference| {
            let by_hand = |own: &Left| format!("change it by hand, since {}", own.reason);
            let help = difference
                .remedy
                .clone()
                .or(cause(difference).or(of_all).map(by_hand));
            Finding {
                help: help.unwrap_or_else(|| WITH_THE_REST.to_owned()),
                ..self.expected.finding(server, difference)
            }
        };
        // What the engine has no setting for, such as a chain's draft tokens, follows from the rest.
        let has_a_setting = |own: &&Difference| {
            of_all.is_some()
                || own.remedy.is_some()
                || changes::of(self.expected.record, server, own).is_some()
        };
        let mut findings = Vec::from_iter(self.differences().filter(has_a_setting).map(finding));
        findings.sort_by_key(|finding| finding.help == WITH_THE_REST);
        findings
    }
}

fn open_values(drift: &Drift) -> impl Iterator<Item = &Finding> {
    drift
        .doubts
        .iter()
        .filter(|own| own.code == Code::Unresolved || own.code == Code::EngineFlags)
}

impl Goal for Entry<'_> {
    fn server(&self, files: &Files) -> Option<Deployed> {
        self.expected.find(self.index, files).ok()
    }

    fn changes(&self, server: &Deployed) -> Vec<Change> {
        let drift = self.file_to_edit().map(|_| self.expected.compare(server));
        let differences = drift.iter().flat_map(|drift| &drift.differences);
        differences
            .filter_map(|own| changes::of(self.expected.record, server, own))
            .collect()
    }

    fn is_met_by(&self, server: &Deployed) -> bool {
        let drift = self.expected.compare(server);
        drift.differences.is_empty() && open_values(&drift).count() <= self.doubts().count()
    }
}

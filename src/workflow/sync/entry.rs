//! One `[[deployment]]`: the changes that its differences from the record call for.

use std::path::Path;

use serde_json::Value;

use crate::deploy::Files;
use crate::engine::launch::edit::{Change, Goal, Left, Name};
use crate::engine::launch::{Deployed, Launchable};
use crate::finding::{Code, Finding, Side};
use crate::workflow::deployment::{Difference, Drift, Expected, Setting};

pub struct Entry<'a> {
    expected: Expected<'a>,
    index: usize,
    /// As the files are before any edit.
    found: Result<(Deployed, Drift), Box<Finding>>,
}

impl<'a> Entry<'a> {
    pub fn new(expected: Expected<'a>, index: usize, files: &Files) -> Self {
        let compared = |server| {
            let drift = expected.compare(&server);
            (server, drift)
        };
        Self {
            found: expected.find(index, files).map(compared),
            expected,
            index,
        }
    }

    fn differences(&self) -> impl Iterator<Item = &Difference> {
        self.found.iter().flat_map(|(_, drift)| &drift.differences)
    }

    /// Whether it differs, and only in ways that an edit could mend.
    pub fn can_be_edited(&self) -> bool {
        let has_a_launcher = |(server, _): &(Deployed, _)| server.reading.launchable().is_some();
        self.found.as_ref().is_ok_and(has_a_launcher)
            && self.differences().next().is_some()
            && self.differences().all(|own| own.remedy.is_none())
    }

    /// The file that starts its server, and its pair's folder.
    pub fn file_and_pair(&self) -> Option<(&Path, &Path)> {
        let (server, _) = self.found.as_ref().ok()?;
        let file = Path::new(&server.started.at.document.title);
        Some((file, self.expected.pair.folder.as_deref()?))
    }

    pub fn settings(&self) -> impl Iterator<Item = String> {
        self.differences().map(|own| own.setting.to_string())
    }

    /// The open values, behind which the server may still differ.
    pub fn doubts(&self) -> impl Iterator<Item = Finding> {
        let all = self.found.iter().flat_map(|(_, drift)| &drift.doubts);
        all.filter(|own| own.code == Code::Unresolved).cloned()
    }

    /// For a server that stays as it is, because of what is `left` or needs more than an edit.
    pub fn findings(&self, left: &[Left]) -> Vec<Finding> {
        let server = match &self.found {
            Ok((server, _)) => server,
            Err(finding) => return vec![(**finding).clone()],
        };
        let mut differences = Vec::from_iter(self.differences().cloned());
        let reason = |difference: &Difference| {
            let change = self.change(server, difference)?;
            left.iter()
                .find(|own| own.name.as_ref() == Some(&change.name))
        };
        let has_a_cause = differences
            .iter()
            .any(|own| reason(own).is_some() || own.remedy.is_some());
        let by_hand = |own: &Left| format!("change it by hand, since {}", own.reason);
        for difference in differences.iter_mut().filter(|own| own.remedy.is_none()) {
            let cause = reason(difference).or(left.first().filter(|_| !has_a_cause));
            difference.remedy = Some(match cause {
                Some(cause) => by_hand(cause),
                None if has_a_cause => WITH_THE_REST.to_owned(),
                None => {
                    "change it by hand, since draftlock writes no flags of this engine".to_owned()
                }
            });
        }
        let finding = |difference: &Difference| self.expected.finding(server, difference);
        let mut findings = Vec::from_iter(differences.iter().map(finding));
        findings.sort_by_key(|finding| finding.help == WITH_THE_REST);
        findings.dedup_by(|one, other| one.message == other.message);
        findings.extend(self.doubts());
        findings
    }

    /// Nothing for a setting that the engine does not have, or that follows from another.
    fn change(&self, server: &Deployed, difference: &Difference) -> Option<Change> {
        let recorded = difference.recorded.as_deref();
        let plain = |name| Some(Change::new(name, recorded));
        let change = match &difference.setting {
            Setting::Engine => None,
            Setting::Download(side) => plain(Name::Download(*side)),
            Setting::DownloadRevision(side) => plain(Name::DownloadRevision(*side)),
            Setting::Image => plain(Name::Image),
            Setting::Release => Change::of_release(server, recorded?),
            Setting::Variable(name) => plain(Name::Variable(name.clone())),
            Setting::Key { flag, key } => plain(Name::Flag(format!("{flag}.{key}"))),
            Setting::Flag(name) => Some(Change {
                values: recorded.map(|words| words.lines().map(str::to_owned).collect()),
                order: self.recorded_order(server.reading.launchable()?),
                ..Change::new(Name::Flag(name.clone()), None)
            }),
            _ => of_the_pair(server, difference),
        };
        let process = Some(difference.worker.map_or(0, |worker| worker + 1));
        Some(Change { process, ..change? })
    }

    fn recorded_order(&self, engine: Launchable) -> Vec<String> {
        let table = self.expected.record.pair_file.engine.iter();
        let flags = table.flat_map(|table| engine.flags(&table.args).given);
        flags.map(|flag| flag.name).collect()
    }
}

const WITH_THE_REST: &str = "`sync` makes all of a server's changes or none, so run it again once \
                             the others are made";

fn of_the_pair(server: &Deployed, difference: &Difference) -> Option<Change> {
    let names = &server.reading.launchable()?.launcher.pair_flags;
    let recorded = difference.recorded.as_deref();
    let text = recorded.map(Value::from);
    let number = recorded.and_then(|number| number.parse::<u64>().ok().map(Value::from));
    let (own, value) = match difference.setting {
        Setting::Speculation if recorded == Some("off") => {
            let flag = names.method[0].split('.').next()?;
            return Some(Change::new(Name::Flag(flag.to_owned()), None));
        }
        Setting::Model(Side::Draft) => (names.draft, text),
        Setting::Model(_) => (names.target, text),
        Setting::Revision(Side::Draft) => (names.draft_revision, text),
        Setting::Revision(_) => (names.revision, text),
        Setting::Method => {
            let method = recorded.and_then(|name| name.parse().ok());
            (
                names.method,
                method.map(names.method_name).map(Value::from).or(text),
            )
        }
        Setting::Steps => (names.steps, number),
        Setting::Topk => (names.topk, number),
        Setting::DraftTokens => (names.draft_tokens, number),
        _ => return None,
    };
    let of_the_target = [names.target, names.revision].concat();
    let of_the_draft = [
        names.method,
        names.draft,
        names.draft_revision,
        names.steps,
        names.topk,
        names.draft_tokens,
    ];
    let order = if own.iter().any(|name| of_the_target.contains(name)) {
        of_the_target
    } else {
        of_the_draft.concat()
    };
    Some(Change {
        order: order.into_iter().map(str::to_owned).collect(),
        ..Change::of_setting(&server.reading.flags, own, value)?
    })
}

impl Goal for Entry<'_> {
    fn server(&self, files: &Files) -> Option<Deployed> {
        self.expected.find(self.index, files).ok()
    }

    fn changes(&self, server: &Deployed) -> Vec<Change> {
        let differences = self.expected.compare(server).differences;
        differences
            .iter()
            .filter_map(|own| self.change(server, own))
            .collect()
    }

    fn is_met_by(&self, server: &Deployed) -> bool {
        let drift = self.expected.compare(server);
        let doubts = drift
            .doubts
            .iter()
            .filter(|own| own.code == Code::Unresolved);
        drift.differences.is_empty() && doubts.count() <= self.doubts().count()
    }
}

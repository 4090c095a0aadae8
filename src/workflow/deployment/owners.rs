//! The speculative servers under a path that belong to no pair.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::expected::Expected;
use super::names::{self, Listed};
use crate::deploy::Files;
use crate::engine::launch::{Deployed, Given, Scanner};
use crate::error::Result;
use crate::finding::{Code, Finding, Side};
use crate::pair::Pair;
use crate::record::{History, Record};
use crate::rules::Assessment;
use crate::support::text::some_of;
use crate::workflow::scan::unread_finding;

const STANDARD_INPUT: &str = "-";

/// The real path of its file, its place there and its name.
type Identity = (Option<PathBuf>, usize, Option<String>);

pub struct Owners<'a> {
    /// Each with its newest record.
    pairs: Vec<(&'a Pair, Option<Record>)>,
    given: &'a Given,
    files: Files,
}

fn identity(server: &Deployed) -> Identity {
    let at = &server.started.at;
    let file = Path::new(&at.document.title).canonicalize().ok();
    (file, at.span.start, server.started.name.clone())
}

fn called(server: &Deployed) -> String {
    let name = server.started.name.as_ref();
    name.map_or("this server".to_owned(), |name| {
        format!("the server `{name}`")
    })
}

fn no_pair(server: &Deployed, file: &str, name: Option<&String>) -> Finding {
    let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let mut line = format!("draftlock init NAME --from {}", quoted(file));
    line.extend(name.map(|name| format!(" --name {}", quoted(name))));
    let help = format!(
        "`{line}` makes one; or add a [[deployment]] to a pair that it should start, or leave its \
         file out with `--exclude`"
    );
    let message = format!("{} speculates, and belongs to no pair", called(server));
    Finding::new(Code::NoPair, message, help).at(server.started.at.clone())
}

/// For a server that may not speculate, or of which no pair file can be written.
fn unjudged(server: &Deployed) -> Option<Vec<Finding>> {
    if server.reading.launchable().is_none() {
        let engine = server.reading.engine;
        let message = format!(
            "{} runs on {engine}, for which there are no rules",
            called(server)
        );
        let help = "leave its file out with `--exclude`";
        let finding = Finding::new(Code::NotCompared, message, help);
        return Some(vec![finding.at(server.started.at.clone())]);
    }
    let open = Vec::from_iter(server.obstacles().into_iter().map(|own| own.finding));
    (server.reading.stated.switch.is_none() && !open.is_empty()).then_some(open)
}

impl<'a> Owners<'a> {
    pub fn new(pairs: &'a [Pair], given: &'a Given) -> Self {
        let newest = |pair: &Pair| {
            let mut history = History::read(pair.folder.as_ref()?).ok()?;
            Some(history.records.pop()?.record)
        };
        Self {
            pairs: pairs.iter().map(|pair| (pair, newest(pair))).collect(),
            files: Files::under(Path::new(".")),
            given,
        }
    }

    pub fn unowned(&self, path: &Path, excluded: &[String]) -> Result<Assessment> {
        let scanned = Scanner::new(self.files.clone(), self.given.clone()).under(path, excluded)?;
        let owned = self.servers();
        let mut findings = Vec::from_iter(scanned.unread.iter().map(unread_finding));
        // An n-gram server has no pair to belong to.
        let has_a_pair = |server: &&Deployed| !server.reading.stated.is_draftless;
        let mut names = HashMap::new();
        for server in scanned.servers.iter().filter(has_a_pair) {
            if path == Path::new(STANDARD_INPUT) {
                findings.extend(self.of_a_rendered(server));
            } else if !owned.contains(&identity(server)) {
                let file = server.started.at.document.title.trim_start_matches("./");
                let names = names.entry(file).or_insert_with(|| self.names_in(file));
                let no_pair = || vec![no_pair(server, file, names.get(&identity(server)))];
                findings.extend(unjudged(server).unwrap_or_else(no_pair));
            }
        }
        let skipped = Vec::new();
        Ok(Assessment { findings, skipped })
    }

    /// Those that a `[[deployment]]` names, whether or not they are as recorded.
    fn servers(&self) -> HashSet<Identity> {
        let mut owned = HashSet::new();
        for (pair, record) in &self.pairs {
            let expected = record
                .as_ref()
                .map(|own| Expected::new(pair, own, self.given));
            for (index, table) in pair.intent.deployment.iter().enumerate() {
                let server = match &expected {
                    Some(expected) => expected.find(index, &self.files).ok(),
                    None => names::meant_by(pair, table, self.given, &self.files)
                        .ok()
                        .and_then(|mut all| Some(all.pop().filter(|_| all.is_empty())?.server)),
                };
                owned.extend(server.as_ref().map(identity));
            }
        }
        owned
    }

    /// What `--name` takes for each server of a file that has several.
    fn names_in(&self, file: &str) -> HashMap<Identity, String> {
        let all = names::servers_in(file.as_ref(), &self.files, self.given.clone());
        let several = all.into_iter().filter(|all| all.len() > 1).flatten();
        let entry = |own: Listed| Some((identity(&own.server), own.name?));
        several.filter_map(entry).collect()
    }

    /// What is rendered has no file for a pair to name, so it belongs to any pair that it starts.
    fn of_a_rendered(&self, server: &Deployed) -> Vec<Finding> {
        if let Some(findings) = unjudged(server) {
            return findings;
        }
        let mut compared = Vec::new();
        for (pair, record) in &self.pairs {
            let Some(record) = record else { continue };
            let server = server.with(names::given_by(pair, None, self.given));
            let expected = Expected::new(pair, record, self.given);
            let drift = expected.compare(&server);
            if drift.is_none() {
                return drift.doubts;
            }
            let target = server.model(Side::Target).and_then(|found| found.ok());
            if target.is_none_or(|target| target.is_same_model(&pair.target)) {
                compared.push((pair, drift));
            }
        }
        let nearest = compared
            .into_iter()
            .min_by_key(|(_, drift)| drift.differences.len());
        let mut message = format!("{} starts what no pair's record says", called(server));
        match nearest {
            Some((_, drift)) if drift.differences.is_empty() => return drift.doubts,
            Some((pair, drift)) => {
                let name = crate::pair::name_of(&pair.folder.clone().unwrap_or_default());
                let settings = Vec::from_iter(drift.differences.iter().map(|own| &own.setting));
                message += &format!("; it differs from {name} in {}", some_of(&settings));
            }
            None => {}
        }
        let help = "change the chart's values to those that `draftlock export` gives; or save what \
                    is rendered, and make a pair of it with `draftlock init NAME --from FILE`";
        vec![Finding::new(Code::NoPair, message, help).at(server.started.at.clone())]
    }
}

//! Makes the deployment files start what each pair's newest record says.

mod changes;
mod diff;
mod entry;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::entry::Entry;
use super::verify::{self, Newest};
use crate::deploy::Files;
use crate::engine::launch::edit::{Goal, Outcome, Plan};
use crate::engine::launch::{Given, Scanner};
use crate::error::Result;
use crate::finding::Verdict;
use crate::pair::{Pair, folder_of};
use crate::record::Record;
use crate::rules::Assessment;
use crate::support::atomic;

pub struct Sync<'a> {
    pub given: &'a Given,
    pub dry_run: bool,
}

/// What was done for one pair.
pub struct Synced {
    pub assessment: Assessment,
    pub verdict: Verdict,
    pub record: Option<usize>,
    /// The settings that were changed, in words.
    pub settings: Vec<String>,
    pub files: Vec<String>,
    /// Of those files that no earlier pair's has.
    pub diff: String,
    pub dry_run: bool,
}

impl Sync<'_> {
    /// One result for each of the pair files. They are planned together, as they may share a value.
    pub fn run(&self, pairs: &[(&Path, &Pair)]) -> Result<Vec<Result<Synced>>> {
        let files = Files::under(Path::new("."));
        let newest = |(file, pair): &(&Path, &Pair)| verify::agreed_record(file, pair);
        let records = Vec::from_iter(pairs.iter().map(newest));
        let mut entries = Vec::new();
        for ((_, pair), record) in pairs.iter().zip(&records) {
            let own = record.iter().flatten();
            entries.push(
                own.flat_map(|record| Entry::all(pair, record, self.given, &files))
                    .collect(),
            );
        }
        let plan = self.plan(&entries, &files)?;
        if !self.dry_run {
            plan.revised.write()?;
        }

        let mut outcomes = plan.outcomes.iter();
        let mut shown = BTreeSet::new();
        let report = |(entries, record): (&Vec<Entry>, &Result<Newest<Record>>)| {
            let mut synced = self.of_a_pair(record.as_ref().map_err(Clone::clone)?);
            let mut sources = BTreeSet::new();
            for (entry, outcome) in entries.iter().zip(&mut outcomes) {
                sources.extend(synced.take(entry, outcome));
            }
            for (path, revision) in plan
                .revised
                .changed()
                .filter(|(path, _)| sources.contains(*path))
            {
                let name = from_here(path);
                if shown.insert(path) {
                    synced.diff += &diff::unified(&name, revision);
                }
                synced.files.push(name);
            }
            synced.verdict = synced.assessment.verdict(false);
            Ok(synced)
        };
        Ok(entries.iter().zip(&records).map(report).collect())
    }

    /// It watches every server in the repositories of those that are to change.
    fn plan(&self, entries: &[Vec<Entry>], files: &Files) -> Result<Plan> {
        let entries = entries.iter().flatten();
        let folders = entries
            .clone()
            .filter_map(Entry::file_to_edit)
            .map(folder_of);
        let roots = folders.map(|folder| from_here(&files.repository(&atomic::resolved(&folder))));
        let scanner = Scanner::new(files.clone(), self.given.clone());
        let mut others = Vec::new();
        for root in BTreeSet::from_iter(roots) {
            others.extend(scanner.files_with_servers(root.as_ref())?);
        }
        let goals = Vec::from_iter(entries.map(|entry| entry as &dyn Goal));
        Ok(Plan::of(&goals, &others, files))
    }

    fn of_a_pair(&self, record: &Newest<Record>) -> Synced {
        let mut assessment = Assessment::default();
        assessment
            .findings
            .extend(record.as_ref().err().map(|fault| (**fault).clone()));
        Synced {
            assessment,
            verdict: Verdict::Pass,
            record: record.as_ref().ok().map(|record| record.number),
            settings: Vec::new(),
            files: Vec::new(),
            diff: String::new(),
            dry_run: self.dry_run,
        }
    }
}

impl Synced {
    /// Notes what became of one deployment, and gives the files that may have been edited for it.
    fn take(&mut self, entry: &Entry, outcome: &Outcome) -> BTreeSet<PathBuf> {
        let findings = &mut self.assessment.findings;
        findings.extend(
            outcome
                .as_ref()
                .err()
                .into_iter()
                .flat_map(|left| entry.findings(left)),
        );
        findings.extend(entry.doubts());
        let Some(sources) = entry.file_to_edit().and(outcome.as_ref().ok()) else {
            return BTreeSet::new();
        };
        for setting in entry.settings() {
            if !self.settings.contains(&setting) {
                self.settings.push(setting);
            }
        }
        sources.clone()
    }
}

fn from_here(path: &Path) -> String {
    let way = pathdiff::diff_paths(path, atomic::resolved(Path::new(".")));
    match way.as_deref().unwrap_or(path).display().to_string() {
        way if way.is_empty() => ".".to_owned(),
        way => way,
    }
}

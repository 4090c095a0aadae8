//! Makes the deployment files start what each pair's newest record says.

mod diff;
mod entry;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::entry::Entry;
use super::deployment::Expected;
use super::verify::{self, Newest};
use crate::deploy::Files;
use crate::engine::launch::edit::{Goal, Plan};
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
        let newest = pairs
            .iter()
            .map(|(file, pair)| verify::agreed_record(file, pair));
        let newest: Vec<Result<Newest<Record>>> = newest.collect();
        let mut entries = Vec::new();
        for ((_, pair), newest) in pairs.iter().zip(&newest) {
            let record = newest.iter().flatten();
            let indices = |record| (0..pair.intent.deployment.len()).map(move |at| (record, at));
            let entry =
                |(record, at)| Entry::new(Expected::new(pair, record, self.given), at, &files);
            entries.push(Vec::from_iter(record.flat_map(indices).map(entry)));
        }
        let pending = Vec::from_iter(entries.iter().flatten().filter(|one| one.can_be_edited()));
        let goals = Vec::from_iter(pending.iter().map(|one| *one as &dyn Goal));
        let plan = Plan::of(&goals, &self.neighbours(&pending, &files)?, &files);
        if !self.dry_run {
            plan.revised.write()?;
        }

        let mut outcomes = plan.outcomes.iter();
        let mut shown = BTreeSet::new();
        let report = |(entries, newest): (&Vec<Entry>, &Result<Newest<Record>>)| {
            let newest = newest.as_ref().map_err(Clone::clone)?;
            let mut findings = Vec::from_iter(newest.as_ref().err().map(|one| (**one).clone()));
            let (mut settings, mut edited) = (Vec::new(), BTreeSet::new());
            for entry in entries {
                match entry.can_be_edited().then(|| outcomes.next()).flatten() {
                    Some(Ok(own)) => {
                        edited.extend(own);
                        settings.extend(entry.settings());
                        findings.extend(entry.doubts());
                    }
                    Some(Err(left)) => findings.extend(entry.findings(left)),
                    None => findings.extend(entry.findings(&[])),
                }
            }
            let mut said = BTreeSet::new();
            settings.retain(|setting| said.insert(setting.clone()));
            let changed = plan
                .revised
                .changed()
                .filter(|(path, _)| edited.contains(&path.to_path_buf()));
            let changed =
                Vec::from_iter(changed.map(|(path, revision)| (from_here(path), revision)));
            let unshown = changed
                .iter()
                .filter(|(name, _)| shown.insert(name.clone()));
            let mut assessment = Assessment {
                findings,
                ..Assessment::default()
            };
            Ok(Synced {
                verdict: assessment.verdict(false),
                assessment,
                record: newest.as_ref().ok().map(|record| record.number),
                settings,
                diff: unshown
                    .map(|(name, revision)| diff::unified(name, revision))
                    .collect(),
                files: changed.into_iter().map(|(name, _)| name).collect(),
                dry_run: self.dry_run,
            })
        };
        Ok(entries.iter().zip(&newest).map(report).collect())
    }

    /// The files that start any server, in the repositories of those that are to change.
    fn neighbours(&self, pending: &[&Entry], files: &Files) -> Result<Vec<PathBuf>> {
        let scanner = Scanner::new(files.clone(), self.given.clone());
        let roots = pending.iter().filter_map(|entry| entry.file_and_pair());
        let roots = BTreeSet::from_iter(roots.map(|(file, pair)| repository_of(file, pair)));
        let found = roots
            .iter()
            .map(|root| scanner.files_with_servers(from_here(root).as_ref()));
        Ok(found.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Without git, it is the folder that has both `pairs/` and the file, or else the file's own.
fn repository_of(file: &Path, pair_folder: &Path) -> PathBuf {
    let [folder, pair_folder] = [&folder_of(file), pair_folder].map(atomic::resolved);
    let of_git = folder.ancestors().find(|root| root.join(".git").exists());
    let around_the_pair = pair_folder
        .ancestors()
        .take(3)
        .filter(|root| root.parent().is_some());
    let of_both = || { around_the_pair }.find(|root| folder.starts_with(root));
    of_git.or_else(of_both).unwrap_or(&folder).to_owned()
}

fn from_here(path: &Path) -> String {
    let way = pathdiff::diff_paths(path, atomic::resolved(Path::new(".")));
    match way.as_deref().unwrap_or(path).display().to_string() {
        way if way.is_empty() => ".".to_owned(),
        way => way,
    }
}

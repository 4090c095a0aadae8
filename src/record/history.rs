//! A pair's records on disk: numbered files, each naming the digest of the one before.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::head::Head;
use super::stored::RESTORE_IT;
use super::{Fault, Record, Stored};
use crate::error::{Error, Result};
use crate::pair::RECORDS_FOLDER;
use crate::support::limits::RECORD_BYTES;
use crate::support::{bounded, progress, text, threads};

/// Fewer records than this are read sooner than a thread is started.
const RECORDS_TO_A_JOB: usize = 16;

const FORKED: &str = "A merge leaves this when two branches have each added records: keep one \
    branch's records/ and head whole, and repeat the other's change with `draftlock upgrade`";

pub struct History {
    folder: PathBuf,
    /// The oldest first.
    pub records: Vec<Stored>,
}

impl History {
    /// Reads every record, and fails unless each is whole and the chain unbroken.
    pub fn read(pair_folder: &Path) -> std::result::Result<Self, Fault> {
        // Read first, so that a record which is written meanwhile does not seem to be missing.
        let head = Head::read(pair_folder)?;
        let mut history = Self {
            folder: pair_folder.join(RECORDS_FOLDER),
            records: Vec::new(),
        };
        let numbers = history.numbers()?;
        if let Some(Head { number, .. }) = head.as_ref().filter(|_| numbers.is_empty()) {
            let cause = format!(
                "the history is lost: there are no records, and `head` names record {number}. To \
                 start a new history on purpose, delete `head` too"
            );
            return Err(Fault::broken(&history.path(1), cause));
        }
        if let Some(last) = numbers.last().filter(|_| head.is_none()) {
            progress::log(&text::printable(&format!(
                "{} has no `head`, so nothing shows that record {last} is the newest. If later \
                 records were lost with it, restore them from version control",
                pair_folder.display()
            )));
        }
        let highest = numbers
            .last()
            .copied()
            .max(head.as_ref().map(|head| head.number));
        if let Some(lost) = (1..=highest.unwrap_or(0)).find(|number| !numbers.contains(number)) {
            let cause = format!("it is missing from a history of {}", highest.unwrap_or(0));
            return Err(Fault::broken(&history.path(lost), cause));
        }

        let numbers = Vec::from_iter(numbers);
        let jobs: Vec<&[usize]> = numbers.chunks(RECORDS_TO_A_JOB).collect();
        let read = |job: &&[usize]| job.iter().map(|n| history.read_one(*n)).collect::<Vec<_>>();
        for stored in threads::map_on_cores(&jobs, read).into_iter().flatten() {
            history.follow_with(stored?)?;
        }
        match head {
            Some(head) if head != Head::of(&history.records[head.number - 1]) => {
                let cause =
                    format!("it is not the record that was written under that number. {FORKED}");
                Err(Fault::broken(&history.path(head.number), cause))
            }
            _ => Ok(history),
        }
    }

    pub fn newest(&self) -> Option<&Stored> {
        self.records.last()
    }

    pub fn last_with(&self, is_wanted: impl Fn(&Record) -> bool) -> Option<&Record> {
        let mut records = self.records.iter().map(|stored| &stored.record);
        records.rfind(|record| is_wanted(record))
    }

    /// Record `number`, or the newest.
    pub fn get(&self, number: Option<usize>) -> Result<&Stored> {
        let count = self.records.len();
        let folder = self.folder.display();
        match number.unwrap_or(count) {
            _ if count == 0 => Err(Error::input(format!("{folder} holds no record"))
                .help("`draftlock lock` writes the first")),
            number if (1..=count).contains(&number) => Ok(&self.records[number - 1]),
            number => Err(Error::input(format!(
                "{folder} holds no record {number}; they run from 1 to {count}"
            ))),
        }
    }

    /// The pair that ran before the newest one. Restores are unwound like a stack, so that another
    /// goes further back, and never to a pair that one of them has just abandoned.
    pub fn previous(&self) -> Option<&Stored> {
        let newest_first = || {
            let records = self.records.iter().rev().map(|stored| &stored.record);
            records.filter(|record| record.bench.is_none())
        };
        let restores = newest_first().take_while(|r| r.restores.is_some()).count();
        let abandoned: Vec<&Record> = newest_first().take(restores + 1).collect();
        let mut cursor = self.newest()?;
        loop {
            cursor = self.records[..self.original_of(cursor).record.number - 1].last()?;
            let deployment = &cursor.record.deployment;
            if cursor.record.bench.is_none()
                && !abandoned
                    .iter()
                    .any(|old| old.deployment.serves_as(deployment))
            {
                return Some(cursor);
            }
        }
    }

    /// The record that `stored` is a restore of, through any number of restores, or else itself.
    pub fn original_of<'a>(&'a self, mut stored: &'a Stored) -> &'a Stored {
        while let Some(restores) = &stored.record.restores
            && let earlier = &self.records[..stored.record.number - 1]
            && let Some(original) = earlier.get(restores.record.wrapping_sub(1))
            && original.record.digest == restores.digest
        {
            stored = original;
        }
        stored
    }

    /// `record` as it would be written next.
    pub(super) fn next(&self, mut record: Record) -> Result<Stored> {
        record.number = self.records.len() + 1;
        record.previous = self.newest().map(|stored| stored.file_digest.clone());
        Stored::seal(self.path(record.number), record)
    }

    fn follow_with(&mut self, stored: Stored) -> std::result::Result<(), Fault> {
        let count = self.records.len();
        if stored.record.number != count + 1 {
            let cause = format!(
                "it holds record {}. A record cannot be renumbered to settle a merge: remove \
                 it, and repeat its change with `draftlock upgrade`",
                stored.record.number
            );
            return Err(Fault::broken(&stored.path, cause));
        }
        if stored.record.previous.as_ref() != self.newest().map(|newest| &newest.file_digest) {
            let cause = format!(
                "the record before it, {count:04}.json, is not the one that it names. {FORKED}"
            );
            return Err(Fault::broken(&stored.path, cause));
        }
        self.records.push(stored);
        Ok(())
    }

    fn read_one(&self, number: usize) -> std::result::Result<Stored, Fault> {
        let path = self.path(number);
        match bounded::read(&path, RECORD_BYTES) {
            Ok(bytes) => Stored::parse(path, &bytes),
            Err(cause) => Err(Fault::Unreadable(
                Error::unreadable(&path, cause).help(RESTORE_IT),
            )),
        }
    }

    fn path(&self, number: usize) -> PathBuf {
        self.folder.join(format!("{number:04}.json"))
    }

    fn numbers(&self) -> std::result::Result<BTreeSet<usize>, Fault> {
        let unreadable = |cause| Fault::Unreadable(Error::unreadable(&self.folder, cause));
        let entries = match fs::read_dir(&self.folder) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(BTreeSet::new()),
            entries => entries.map_err(unreadable)?,
        };
        let mut numbers = BTreeSet::new();
        for entry in entries {
            let name = entry.map_err(unreadable)?.file_name();
            let number = name
                .to_str()
                .and_then(|name| name.strip_suffix(".json")?.parse().ok());
            numbers.extend(number.filter(|number: &usize| *number > 0));
        }
        Ok(numbers)
    }
}

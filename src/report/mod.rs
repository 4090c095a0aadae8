//! Tells the user what a command found, in a terminal or in a document, and picks the exit code.

mod benchmark;
mod changes;
mod ci;
mod comparison;
mod diagnostic;
mod event;
mod excerpt;
mod exit;
mod history;
mod html;
mod json;
mod measured;
mod section;
mod summary;
mod terminal;
mod trial;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;

use clap::ValueEnum;

pub use event::{About, Compared, Event};
#[cfg(test)]
pub use json::Report;

use self::exit::Exit;
use crate::error::Error;
use crate::pair;
use crate::record::changes::Change;
use crate::support::{atomic, progress};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// For people
    #[value(alias = "text", alias = "human")]
    Terminal,
    /// One document on stdout
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, for a test report
    Junit,
    /// Annotations for GitHub Actions
    Github,
    /// For a job summary
    #[value(alias = "md")]
    Markdown,
    /// One page with charts, which needs no other file
    Html,
}

/// A further copy of the report.
#[derive(Clone)]
pub struct ReportFile {
    format: Format,
    path: PathBuf,
}

impl FromStr for ReportFile {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (format, path) = text.split_once('=').unwrap_or_default();
        if pair::require_spare(Path::new(path)).is_err() {
            return Err("that file belongs to a pair, and is not to be overwritten");
        }
        match Format::from_str(format, true) {
            Ok(format) if format != Format::Terminal && !path.is_empty() => Ok(Self {
                format,
                path: path.into(),
            }),
            _ => Err("give json, sarif, junit, github, markdown or html, then = and a file"),
        }
    }
}

/// A terminal hears of each pair as it is finished; a document is written at the end.
pub struct Reporter {
    format: Format,
    files: Vec<ReportFile>,
    report: json::Report,
    exits: Vec<Exit>,
    /// Whether what was last printed needs an empty line after it.
    wants_a_gap: bool,
    lost_output: bool,
}

impl Reporter {
    pub fn new(command: &str, format: Format, files: Vec<ReportFile>) -> Self {
        Self {
            format,
            files,
            report: json::Report::new(command),
            exits: Vec::new(),
            wants_a_gap: false,
            lost_output: false,
        }
    }

    pub fn is_a_document(&self) -> bool {
        self.format != Format::Terminal
    }

    pub fn has_a_file_twice(&self) -> bool {
        let paths: HashSet<&PathBuf> = self.files.iter().map(|file| &file.path).collect();
        paths.len() < self.files.len()
    }

    pub fn formats(&self) -> impl Iterator<Item = Format> {
        let of_files = self.files.iter().map(|file| file.format);
        of_files.chain([self.format])
    }

    /// Says what an upgrade changes, before the long wait for its trial.
    pub fn announce(&mut self, baseline: usize, changes: &[Change]) {
        if !self.is_a_document() {
            self.print(&(changes::changes_since(baseline, changes) + "\n"));
        }
    }

    /// `about` is absent for what concerns no one pair.
    pub fn add(&mut self, about: Option<&About>, result: Result<Event, Error>) {
        let name = about.map(|about| &*about.name);
        self.exits.push(Exit::of(&result));
        match &result {
            Err(error) => progress::log(&terminal::error(name, error)),
            Ok(_) if self.is_a_document() => {}
            Ok(event) => {
                let text = terminal::event(name.unwrap_or_default(), event);
                let is_long = text.lines().nth(1).is_some();
                let has_a_gap = self.exits.len() > 1 && (is_long || self.wants_a_gap);
                self.print(&format!("{}{text}", if has_a_gap { "\n" } else { "" }));
                self.wants_a_gap = is_long;
            }
        }
        self.report.add(about, result);
    }

    pub fn finish(mut self) -> ExitCode {
        let exit = self.exits.iter().copied().min().unwrap_or(Exit::Success);
        self.report.finish(exit);
        if let Some(document) = self.document(self.format) {
            self.print(&document);
        } else if self.exits.len() > 1 && exit != Exit::Success {
            self.print(&terminal::tally(&self.exits));
        }
        for ReportFile { format, path } in std::mem::take(&mut self.files) {
            let document = self.document(format).unwrap_or_default();
            if let Err(cause) = atomic::output(&path, |file| file.write_all(document.as_bytes())) {
                self.lose(&path, cause);
            }
        }
        match self.lost_output {
            true => exit.min(Exit::Environment).code().into(),
            false => exit.code().into(),
        }
    }

    fn document(&self, format: Format) -> Option<String> {
        Some(match format {
            Format::Terminal => return None,
            Format::Json => self.report.text(),
            Format::Sarif => ci::sarif(&self.report),
            Format::Junit => ci::junit(&self.report),
            Format::Github => ci::github(&self.report),
            Format::Markdown => ci::markdown(&self.report),
            Format::Html => html::html(&self.report),
        })
    }

    fn print(&mut self, text: &str) {
        let mut stdout = io::stdout().lock();
        let written = (stdout.write_all(text.as_bytes())).and_then(|()| stdout.flush());
        // A reader such as `head` that has had enough is no failure.
        if let Some(cause) = written
            .err()
            .filter(|e| e.kind() != io::ErrorKind::BrokenPipe)
        {
            self.lose(Path::new("the report"), cause);
        }
    }

    fn lose(&mut self, path: &Path, cause: io::Error) {
        progress::log(&terminal::error(None, &Error::disk("write", path, cause)));
        self.lost_output = true;
    }
}

//! Tells the user what a command found, in a terminal or in a document, and picks the exit code.

mod benchmark;
mod changes;
mod ci;
mod comparison;
mod conditions;
mod diagnostic;
mod engines;
mod event;
mod excerpt;
mod exit;
mod figures;
mod history;
mod html;
mod json;
mod measured;
mod scan;
mod scan_report;
mod section;
mod style;
mod summary;
mod terminal;
mod trial;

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
use crate::source::Hub;
use crate::support::output::Output;
use crate::support::{atomic, progress, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// For people
    #[value(alias = "text", alias = "human")]
    Terminal,
    /// One document on stdout
    Json,
    /// SARIF 2.1.0
    Sarif,
    /// SARIF without the accepted findings, for GitHub
    CodeScanning,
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
        match Format::from_str(format, true) {
            Ok(format) if format != Format::Terminal && !path.is_empty() => Ok(Self {
                format,
                path: path.into(),
            }),
            _ => Err(
                "give json, sarif, code-scanning, junit, github, markdown or html, then = and a file",
            ),
        }
    }
}

/// Fails if writing `output` at `path` would replace or disturb a file of the user's.
pub fn require_writable(path: &Path, output: Output) -> Result<(), Error> {
    pair::require_spare(path)?;
    output
        .may_replace(path)
        .map_err(|cause| Error::input(cause).help("name another file, or delete that one first"))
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
    pub fn new(command: &str, format: Format) -> Self {
        Self {
            format,
            files: Vec::new(),
            report: json::Report::new(command),
            exits: Vec::new(),
            wants_a_gap: false,
            lost_output: false,
        }
    }

    pub fn is_a_document(&self) -> bool {
        self.format != Format::Terminal
    }

    pub fn also_write(&mut self, file: ReportFile) -> Result<(), Error> {
        self.require_other_file(&file.path)?;
        require_writable(&file.path, Output::Report)?;
        self.files.push(file);
        Ok(())
    }

    /// Fails if a report will be written to `path`.
    pub fn require_other_file(&self, path: &Path) -> Result<(), Error> {
        let real = atomic::resolved(path);
        if self
            .files
            .iter()
            .any(|file| atomic::resolved(&file.path) == real)
        {
            Err(Error::input(format!(
                "{} is named for output twice",
                path.display()
            )))
        } else {
            Ok(())
        }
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

    pub fn finish(mut self, hub: &Hub) -> ExitCode {
        let exit = self.exits.iter().copied().min().unwrap_or(Exit::Success);
        self.report.finish(exit);
        if self.report.blames_what_was_read() {
            hub.doubt_what_was_read();
        }
        if let Some(document) = self.document(self.format) {
            self.print(&document);
        } else if self.exits.len() > 1 && exit != Exit::Success {
            // What `verify --scan` adds is no pair.
            let has_a_scan = self.report.command == "verify"
                && self.report.pairs.iter().any(|pair| pair.file.is_none());
            let noun = if has_a_scan { "result" } else { "pair" };
            self.print(&terminal::tally(&self.exits, noun));
        }
        for ReportFile { format, path } in std::mem::take(&mut self.files) {
            let document = self.document(format).unwrap_or_default();
            let write = |()| {
                atomic::output(&path, |file| file.write_all(document.as_bytes()))
                    .map_err(|cause| Error::disk("write", &path, cause))
            };
            // The command itself may have put something there.
            if let Err(error) = require_writable(&path, Output::Report).and_then(write) {
                self.lose(&error);
            }
        }
        if self.lost_output {
            exit.min(Exit::Environment).code().into()
        } else {
            exit.code().into()
        }
    }

    fn document(&self, format: Format) -> Option<String> {
        Some(match format {
            Format::Terminal => return None,
            Format::Json => text::json(&self.report),
            Format::Sarif | Format::CodeScanning => {
                ci::sarif(&self.report, format == Format::CodeScanning)
            }
            Format::Junit => ci::junit(&self.report),
            Format::Github => ci::github(&self.report),
            Format::Markdown => ci::markdown(&self.report),
            Format::Html => html::html(&self.report),
        })
    }

    fn print(&mut self, text: &str) {
        let mut stdout = io::stdout().lock();
        let written = stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush());
        // A reader such as `head` that has had enough is no failure.
        if let Some(cause) = written
            .err()
            .filter(|e| e.kind() != io::ErrorKind::BrokenPipe)
        {
            self.lose(&Error::disk("write", Path::new("the report"), cause));
        }
    }

    fn lose(&mut self, error: &Error) {
        progress::log(&terminal::error(None, error));
        self.lost_output = true;
    }
}

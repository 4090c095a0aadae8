//! Tells the user what a command found, in a terminal or as JSON, and picks the exit code.

mod diagnostic;
mod excerpt;
mod json;
mod summary;
mod terminal;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[cfg(test)]
pub use json::Report;

use crate::checkpoint::catalogue::Declared;
use crate::error::{Error, ErrorKind};
use crate::finding::{Explanation, Verdict};
use crate::outcome::Outcome;
use crate::pair::RepoId;
use crate::record::{Locked, Stored};
use crate::rules::Assessment;
use crate::support::progress;
use crate::trial::generate::Generated;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[value(alias = "text", alias = "human")]
    Terminal,
    /// One document on stdout
    Json,
}

/// What a command has to say about one pair, or about none.
pub enum Event {
    Judged {
        outcome: Box<Outcome>,
        locked: Option<Box<Locked>>,
    },
    Generated {
        generated: Generated,
        /// Only where findings kept the pair from running.
        verdict: Option<Verdict>,
    },
    Created {
        path: PathBuf,
        assessment: Assessment,
    },
    Shown(Box<Stored>),
    Suggested {
        target: RepoId,
        drafts: Vec<Declared>,
    },
    Explained(Vec<Explanation>),
}

impl Event {
    pub fn judged(outcome: Outcome, locked: Option<Locked>) -> Self {
        Self::Judged {
            outcome: Box::new(outcome),
            locked: locked.map(Box::new),
        }
    }
}

/// With several pairs, the earliest of these wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    BadInput,
    Fail,
    Environment,
    Unproven,
    Success,
}

impl Exit {
    fn of(result: &Result<Event, Error>) -> Self {
        let verdict = match result {
            Err(error) if error.kind == ErrorKind::Input => return Self::BadInput,
            Err(_) => return Self::Environment,
            Ok(Event::Judged { outcome, .. }) => Some(outcome.verdict),
            Ok(Event::Generated { verdict, .. }) => *verdict,
            Ok(_) => None,
        };
        match verdict {
            Some(Verdict::Fail) => Self::Fail,
            Some(Verdict::Unproven) => Self::Unproven,
            Some(Verdict::Pass) | None => Self::Success,
        }
    }

    fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Fail => 1,
            Self::BadInput => 2,
            Self::Unproven => 3,
            Self::Environment => 4,
        }
    }
}

/// A terminal hears of each pair as it is finished; JSON is printed at the end.
pub struct Reporter {
    document: Option<json::Report>,
    exits: Vec<Exit>,
    lost_output: bool,
}

impl Reporter {
    pub fn new(command: &str, format: Format) -> Self {
        Self {
            document: (format == Format::Json).then(|| json::Report::new(command)),
            exits: Vec::new(),
            lost_output: false,
        }
    }

    /// `pair` is absent for what concerns no one pair.
    pub fn add(&mut self, pair: Option<&str>, result: Result<Event, Error>) {
        let gap = if self.exits.is_empty() { "" } else { "\n" };
        self.exits.push(Exit::of(&result));
        if let Err(error) = &result {
            progress::log(&terminal::error(pair, error));
        }
        match (&mut self.document, result) {
            (Some(document), result) => document.add(pair, result),
            (None, Ok(event)) => {
                let text = terminal::event(pair.unwrap_or_default(), &event);
                self.print(&format!("{gap}{text}"));
            }
            (None, Err(_)) => {}
        }
    }

    pub fn finish(mut self) -> ExitCode {
        let exit = self.exits.iter().copied().min().unwrap_or(Exit::Success);
        match self.document.take() {
            Some(document) => self.print(&document.finish(exit)),
            None if self.exits.len() > 1 && exit != Exit::Success => {
                self.print(&terminal::tally(&self.exits));
            }
            None => {}
        }
        match self.lost_output {
            true => exit.min(Exit::Environment).code().into(),
            false => exit.code().into(),
        }
    }

    fn print(&mut self, text: &str) {
        let mut stdout = io::stdout().lock();
        let written = (stdout.write_all(text.as_bytes())).and_then(|()| stdout.flush());
        // A reader such as `head` that has had enough is no failure.
        if let Some(cause) = written
            .err()
            .filter(|e| e.kind() != io::ErrorKind::BrokenPipe)
        {
            let error = Error::disk("write", Path::new("the report"), cause);
            progress::log(&terminal::error(None, &error));
            self.lost_output = true;
        }
    }
}

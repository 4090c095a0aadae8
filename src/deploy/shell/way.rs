//! The ways through a script that are being followed, and the limits on following them.

use super::facts::Facts;
use super::inputs::Inputs;
use super::scope::Scope;
use super::status::{Names, Status};
use crate::deploy::command::Launcher;
use crate::deploy::open;
use crate::deploy::place::Place;
use crate::deploy::process::ProcessSpec;
use crate::deploy::program::Servers;
use crate::deploy::text::Text;
use crate::support::limits::{LAUNCH_STEPS, LAUNCH_WAYS, SCRIPT_STEPS};

const MOST_LEVELS: usize = 80;

/// One way through the script, as far as it has come.
#[derive(Clone, Default, PartialEq)]
pub struct Way {
    pub flow: Flow,
    pub status: Status,
    /// Places in the shell's list of servers.
    pub started: Vec<usize>,
    pub scope: Scope,
    /// What is left of the standard input, if that is known.
    pub input: Option<Text>,
    /// The standard output so far, if something will read it.
    pub output: Option<Text>,
    pub facts: Facts,
    /// The inputs whose absence decided the last condition.
    pub decided_by: Names,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Flow {
    #[default]
    Running,
    /// Each with the number of loops that it leaves first.
    Break(usize),
    Continue(usize),
    Return,
    Exit,
}

pub type Ways = Result<Vec<Way>, String>;

pub struct Shell<'a> {
    pub servers: &'a Servers,
    /// Whether what the script can do without is taken to be absent, and ways that meet are joined.
    /// Otherwise every way that some environment could take is followed to its end.
    pub by_defaults: bool,
    pub launcher: Launcher<'a>,
    pub inputs: Inputs,
    /// The servers of all ways.
    pub started: Vec<ProcessSpec>,
    /// Open variables whose marks also stand for values made from them.
    pub derived: Names,
    /// The open values that were made from text which switches speculation on.
    pub lost: Names,
    /// Scripts that were written to a file and have not been run.
    pub written: Vec<Text>,
    /// The shells inside this one and the files that it sources, each with its arguments.
    pub inner_shells: Vec<(Text, Vec<Text>)>,
    /// Whether any text that was read speaks of a server.
    pub may_start: bool,
    /// Whether the last program was a server.
    pub is_after_a_server: bool,
    pub temporary_files: usize,
    pub level: usize,
    steps: usize,
}

impl Way {
    pub fn in_place(place: Place) -> Self {
        Self {
            scope: Scope::inheriting(place),
            ..Self::default()
        }
    }

    pub fn with(mut self, status: Status) -> Self {
        self.status = status;
        self
    }

    pub fn print(&mut self, text: &Text) {
        if let Some(output) = &mut self.output {
            output.push(text);
        }
    }

    /// Gives a variable a value that is not known.
    pub fn forget(&mut self, name: &str) {
        let supplied = self.scope.place.supplied(name);
        let value = supplied.unwrap_or_else(|| open::variable(name).into());
        self.scope.set(name, vec![value], &Names::new());
        self.facts.forget(name);
    }

    /// What copying or comparing it costs, in bytes.
    pub fn size(&self) -> usize {
        let streams = self.input.iter().chain(&self.output);
        let place = &self.scope.place;
        let entries = self.scope.variables.len() + place.defaults.len() + place.unread.len();
        streams.map(|text| text.len() / 8).sum::<usize>()
            + entries
            + self.started.len()
            + self.facts.size()
    }
}

impl<'a> Shell<'a> {
    pub fn new(servers: &'a Servers, by_defaults: bool) -> Self {
        Self {
            servers,
            by_defaults,
            launcher: Launcher::new(servers, by_defaults),
            inputs: Inputs::default(),
            started: Vec::new(),
            derived: Names::new(),
            lost: Names::new(),
            written: Vec::new(),
            inner_shells: Vec::new(),
            may_start: false,
            is_after_a_server: false,
            temporary_files: 0,
            level: 0,
            steps: 0,
        }
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.steps += 1 + bytes / 64;
        if self.level > MOST_LEVELS {
            Err(format!(
                "it is over the limit of {MOST_LEVELS} calls and blocks, one inside another"
            ))
        } else if self.by_defaults {
            SCRIPT_STEPS.check(self.steps)
        } else {
            LAUNCH_STEPS.check(self.steps)
        }
    }

    /// Takes note that the open value `made` comes from the text `from`.
    pub fn lose(&mut self, made: &str, from: &str) {
        if self.servers.mention_speculation(from) || self.lost_in(from).is_some() {
            self.lost
                .extend(open::marks(made).map(|mark| mark.name.to_owned()));
        }
    }

    pub fn lost_in<'b>(&self, text: &'b str) -> Option<&'b str> {
        open::marks(text)
            .map(|mark| mark.name)
            .find(|name| self.lost.contains(*name))
    }

    /// Takes each way that is still running one step further.
    pub fn each(&mut self, ways: Vec<Way>, mut step: impl FnMut(&mut Self, Way) -> Ways) -> Ways {
        let mut all = Vec::new();
        for way in ways {
            match way.flow {
                Flow::Running => all.extend(step(self, way)?),
                _ => all.push(way),
            }
            LAUNCH_WAYS.check(all.len() / 4)?;
        }
        Ok(all)
    }

    /// The way once for each outcome that its last command may have had.
    pub fn outcomes(&mut self, mut way: Way) -> Vec<(bool, Way)> {
        let status = std::mem::take(&mut way.status);
        match &status {
            Status::ByDefault(_, names) => {
                self.inputs.deciding.extend(names.iter().cloned());
                way.decided_by.clone_from(names);
            }
            Status::Expected if self.by_defaults => {
                return vec![(true, way.with(Status::Known(true)))];
            }
            Status::Known(_) | Status::Expected => {}
            Status::Open(_) | Status::Compared { .. } => way.decided_by.clear(),
        }
        let outcome = |held| {
            let mut way = way.clone().with(Status::Known(held));
            if let Status::Compared {
                name,
                value,
                is_equal,
            } = &status
            {
                way.facts.learn(name, value, held == *is_equal);
            }
            (held, way)
        };
        status.outcomes().into_iter().map(outcome).collect()
    }
}

//! The ways through a script that are being followed, and the limits on following them.

use super::condition::Status;
use super::scope::Scope;
use crate::deploy::process::ProcessSpec;
use crate::deploy::program::Servers;

const MOST_WAYS: usize = 256;
/// A step is a command, or 64 bytes of variables that are written out or copied.
const MOST_STEPS: usize = 200_000;
const MOST_LEVELS: usize = 96;

/// One way through the script, as far as it has come.
#[derive(Clone, Default, PartialEq)]
pub struct Way {
    pub flow: Flow,
    pub status: Status,
    pub started: Vec<ProcessSpec>,
    pub scope: Scope,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Flow {
    #[default]
    Running,
    Break,
    Continue,
    Return,
    Exit,
}

pub type Ways = Result<Vec<Way>, String>;

pub struct Shell<'a> {
    pub servers: &'a Servers,
    steps: usize,
    pub level: usize,
    /// Shells inside this one, and files that it sources.
    pub inner_shells: usize,
}

impl Way {
    pub fn with(mut self, status: Status) -> Self {
        self.status = status;
        self
    }

    /// This way once for each outcome that its last command may have had.
    pub fn outcomes(self) -> impl Iterator<Item = (bool, Self)> {
        let outcomes = self.status.outcomes().into_iter();
        outcomes.map(move |held| (held, self.clone().with(Status::Known(held))))
    }
}

impl<'a> Shell<'a> {
    pub fn new(servers: &'a Servers) -> Self {
        Self {
            servers,
            steps: 0,
            level: 0,
            inner_shells: 0,
        }
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.steps += 1 + bytes / 64;
        if self.steps > MOST_STEPS || self.level > MOST_LEVELS {
            Err(format!(
                "reading it is over the limit of {MOST_STEPS} steps, or never ends"
            ))
        } else {
            Ok(())
        }
    }

    /// Takes each way that is still running one step further, and joins those that meet.
    pub fn each(&mut self, ways: Vec<Way>, mut step: impl FnMut(&mut Self, Way) -> Ways) -> Ways {
        let mut all = Vec::new();
        for way in ways {
            let further = match way.flow {
                Flow::Running => step(self, way)?,
                _ => vec![way],
            };
            for way in further {
                self.spend(16 * all.len())?;
                let is_idle = way.flow == Flow::Exit && way.started.is_empty() && self.level == 0;
                if !is_idle && !all.contains(&way) {
                    all.push(way);
                }
            }
            if all.len() > MOST_WAYS {
                return Err(format!(
                    "it is over the limit of {MOST_WAYS} ways through its branches"
                ));
            }
        }
        Ok(all)
    }
}

/// Where a round, a loop or a function has ended, the ways that left it by `flow` run on.
pub fn resumed(mut ways: Vec<Way>, flow: Flow) -> Vec<Way> {
    for way in ways.iter_mut().filter(|way| way.flow == flow) {
        way.flow = Flow::Running;
    }
    ways
}

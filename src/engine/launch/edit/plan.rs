//! Tries edits in memory until each server is as it should be, or is known to be beyond editing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::change::{Change, Name};
use super::propose;
use super::view::Process;
use super::watch::{Goal, Seen, Watched};
use crate::deploy::edit::{Edit, Revised};
use crate::deploy::{Files, Started};
use crate::engine::launch::deployed::Deployed;
use crate::support::atomic;

/// One change may bring others to light, as another method may want a draft.
const ROUNDS: usize = 3;
/// For one change. Each costs a reading of the server, and the right one is seldom past the tenth.
const MOST_EDITS: usize = 200;
const NO_EDIT: &str = "no edit was found after which the files read back as intended";
const NO_ARGUMENTS: &str = "the files give this server no argument to put it beside";
const NO_SERVER: &str = "without it the files would no longer be read as a server";
const NO_VARIABLES: &str = "no place was found where this server is given its variables";

pub struct Plan {
    pub revised: Revised,
    /// One for each goal.
    pub outcomes: Vec<Outcome>,
}

/// The files that a server's settings are in, or else why none of its changes is made.
pub type Outcome = Result<BTreeSet<PathBuf>, Vec<Left>>;

pub struct Left {
    /// Absent if no one change is at fault.
    pub name: Option<Name>,
    pub reason: String,
}

/// The files and their servers after some edits.
#[derive(Clone)]
struct State {
    revised: Revised,
    seen: Vec<Rc<Seen>>,
}

struct Planner<'a> {
    files: &'a Files,
    watched: Vec<Watched<'a>>,
    /// For each that is watched, the files whose edits it is read again for. None stands for all.
    sources: Vec<Option<BTreeSet<PathBuf>>>,
    left: Vec<Vec<Left>>,
}

impl Plan {
    /// `others` are the files whose servers must stay as they are, unless they are goals.
    pub fn of(goals: &[&dyn Goal], others: &[PathBuf], files: &Files) -> Self {
        let watched = Watched::all(goals, others, files);
        let first = State {
            revised: Revised::default(),
            seen: Vec::from_iter(watched.iter().map(|one| Rc::new(one.read(files)))),
        };
        let sources = watched.iter().zip(&first.seen);
        let mut planner = Planner {
            files,
            sources: Vec::from_iter(sources.map(|(one, seen)| Some(one.sources(seen)))),
            watched,
            left: Vec::from_iter(goals.iter().map(|_| Vec::new())),
        };
        let last = loop {
            if let Some(state) = planner.attempt(&first) {
                break state;
            }
        };
        let outcome = |(at, left): (usize, Vec<Left>)| {
            let sources = |state: &State| planner.watched[at].sources(&state.seen[at]);
            left.is_empty()
                .then(|| &sources(&first) | &sources(&last))
                .ok_or(left)
        };
        Self {
            outcomes: planner.left.into_iter().enumerate().map(outcome).collect(),
            revised: last.revised,
        }
    }
}

fn shared_with(server: &Deployed) -> String {
    let Started { at, name, .. } = &server.started;
    let name = name
        .as_ref()
        .map_or(String::new(), |name| format!(" `{name}`"));
    let place = format!("{}:{}", at.document.file, at.position().0 + 1);
    format!("it is shared with the server{name} at {place}, which is not to change with it")
}

impl Planner<'_> {
    /// Nothing if it has learnt what makes it start again: one more goal is left, or one more server
    /// has to be watched at every edit.
    fn attempt(&mut self, first: &State) -> Option<State> {
        let mut state = first.clone();
        let pending = (0..self.left.len()).filter(|goal| self.left[*goal].is_empty());
        for goal in Vec::from_iter(pending) {
            match self.reach(goal, &state) {
                Ok(reached) => state = reached,
                Err(left) => {
                    self.left[goal] = left;
                    // An edit for another server has taken this one a part of the way.
                    if !state.seen[goal].is_like(&first.seen[goal]) {
                        return None;
                    }
                }
            }
        }
        // A file may also bear on a server through a condition or a sum.
        let files = state.revised.over(self.files);
        let is_surprising = |at: &usize| {
            self.sources[*at].is_some() && !self.watched[*at].read(&files).is_like(&state.seen[*at])
        };
        let surprising = Vec::from_iter((0..self.watched.len()).filter(is_surprising));
        surprising.iter().for_each(|at| self.sources[*at] = None);
        surprising.is_empty().then_some(state)
    }

    /// What one that is watched is still to have. A goal that is left is to stay as it is.
    fn changes(&self, at: usize, state: &State) -> Vec<Change> {
        match (&self.watched[at], state.seen[at].servers.first()) {
            (Watched::Goal(goal), Some(server)) if self.left[at].is_empty() => goal.changes(server),
            _ => Vec::new(),
        }
    }

    fn reach(&self, goal: usize, state: &State) -> Result<State, Vec<Left>> {
        let mut state = state.clone();
        let mut left = Vec::new();
        for _ in 0..ROUNDS {
            let changes = self.changes(goal, &state);
            for change in &changes {
                while let Some(process) = state.seen[goal].lacking(change) {
                    match self.step(&state, (goal, process), change, &changes) {
                        Ok(next) => state = next,
                        Err(reason) => {
                            let name = Some(change.name.clone());
                            left.push(Left { name, reason });
                            break;
                        }
                    }
                }
            }
            if !left.is_empty() {
                return Err(left);
            } else if self.watched[goal].is_met_by(&state.seen[goal]) {
                return Ok(state);
            }
        }
        let reason = NO_EDIT.to_owned();
        Err(vec![Left { name: None, reason }])
    }

    /// Keeps the first edit that takes one process of a goal nearer to `change`, and does no harm.
    fn step(
        &self,
        state: &State,
        (goal, process): (usize, usize),
        change: &Change,
        changes: &[Change],
    ) -> Result<State, String> {
        let before = &state.seen[goal];
        let server = &before.servers[0];
        let own = Process::all_of(server).nth(process).ok_or(NO_EDIT)?;
        let (mut reason, mut is_lost) = (None, false);
        let edits = propose::edits(&own, &server.started.at, change)?;
        for edit in edits.iter().take(MOST_EDITS) {
            let revised = match state.revised.with(edit) {
                Ok(revised) => revised,
                Err(cause) => {
                    reason.get_or_insert(cause);
                    continue;
                }
            };
            let files = revised.over(self.files);
            let after = self.watched[goal].read(&files);
            is_lost |= after.servers.is_empty();
            let views = after.views().zip(before.views()).nth(process);
            if !views.is_some_and(|(new, old)| new.is_nearer_to(change, old)) {
                continue;
            }
            let mut seen = state.seen.clone();
            seen[goal] = Rc::new(after);
            for at in self.readers_of(edit).filter(|at| *at != goal) {
                seen[at] = Rc::new(self.watched[at].read(&files));
            }
            let next = State { revised, seen };
            match self.harm(state, &next, goal, change, changes) {
                None => return Ok(next),
                Some(harm) => drop(reason.get_or_insert(harm)),
            }
        }
        Err(
            reason.unwrap_or_else(|| match (&change.name, &change.values) {
                (Name::Variable(_), Some(_)) => NO_VARIABLES.to_owned(),
                (Name::Flag(_), Some(_)) if !own.has_written_words() => NO_ARGUMENTS.to_owned(),
                (Name::Flag(_), None) if is_lost => NO_SERVER.to_owned(),
                _ => NO_EDIT.to_owned(),
            }),
        )
    }

    fn readers_of(&self, edit: &Edit) -> impl Iterator<Item = usize> {
        let paths = edit.iter().map(|splice| Path::new(&splice.document.title));
        let paths = BTreeSet::from_iter(paths.map(atomic::resolved));
        let reads = move |own: &BTreeSet<PathBuf>| !own.is_disjoint(&paths);
        (0..self.watched.len()).filter(move |at| self.sources[*at].as_ref().is_none_or(&reads))
    }

    /// What an edit for `change`, one of the `changes` of `goal`, does that nobody has asked for.
    fn harm(
        &self,
        old: &State,
        new: &State,
        goal: usize,
        change: &Change,
        changes: &[Change],
    ) -> Option<String> {
        let of_one = |at: usize| {
            let (before, after) = (&old.seen[at], &new.seen[at]);
            // A flag that goes may leave its value behind in a variable, which no server then takes.
            let is_less_readable = after.unread > before.unread && change.values.is_some();
            if Rc::ptr_eq(before, after) || before.is_like(after) {
                return None;
            } else if before.views.len() != after.views.len() || is_less_readable {
                return Some(NO_EDIT.to_owned());
            }
            let asked = if at == goal {
                changes.to_vec()
            } else {
                self.changes(at, old)
            };
            let mut views = before.views.iter().zip(after.views());
            views.find_map(|((server, was), is)| match is.stray(was, change, &asked) {
                Some(name) if at == goal => Some(format!("the same words also give {name}")),
                Some(_) => Some(shared_with(&before.servers[*server])),
                None => (!is.is_read_like(was)).then(|| NO_EDIT.to_owned()),
            })
        };
        [goal]
            .into_iter()
            .chain(0..self.watched.len())
            .find_map(of_one)
    }
}

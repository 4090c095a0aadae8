//! The servers that an edit could touch: those that are to change, and all the others.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::change::Change;
use super::view::{Process, View};
use crate::deploy::Files;
use crate::engine::launch::deployed::{Deployed, Given};
use crate::engine::launch::scanner::Scanner;
use crate::finding::Label;
use crate::support::atomic;

/// A server that is to change.
pub trait Goal {
    fn server(&self, files: &Files) -> Option<Deployed>;
    /// Those that it still needs.
    fn changes(&self, server: &Deployed) -> Vec<Change>;
    fn is_met_by(&self, server: &Deployed) -> bool;
}

pub enum Watched<'a> {
    Goal(&'a dyn Goal),
    /// The servers of a file, but for those at these places among them, which are goals.
    Others(PathBuf, Vec<usize>),
}

/// What was read of one that is watched.
#[derive(Default)]
pub struct Seen {
    pub servers: Vec<Deployed>,
    /// Each process, and which of the servers it is of.
    pub views: Vec<(usize, View)>,
    pub unread: usize,
}

fn path_of(label: &Label) -> PathBuf {
    atomic::resolved(Path::new(&label.document.title))
}

/// What has none is a base for other servers, such as a service that they extend.
fn may_have_a_model(server: &Deployed) -> bool {
    let reading = &server.reading;
    reading.stated.target.is_some() || !reading.loose.is_empty() || reading.config.is_some()
}

impl<'a> Watched<'a> {
    /// The goals, then the other servers of their files and of `others`.
    pub fn all(goals: &[&'a dyn Goal], others: &[PathBuf], files: &Files) -> Vec<Self> {
        let own = Vec::from_iter(goals.iter().filter_map(|goal| goal.server(files)));
        let own = Vec::from_iter(
            own.iter()
                .map(|one| (path_of(&one.started.at), &one.started)),
        );
        let mut paths = Vec::from_iter(
            own.iter()
                .map(|(_, one)| one.at.document.title.clone().into()),
        );
        paths.extend_from_slice(others);
        let mut known = BTreeSet::new();
        paths.retain(|path: &PathBuf| known.insert(atomic::resolved(path)));

        let scanner = Scanner::new(files.clone(), Given::default());
        let rest_of = |path: PathBuf| {
            let real = atomic::resolved(&path);
            let servers = scanner.in_file(&path).unwrap_or_default().servers;
            let is_a_goal = |at: &usize| {
                let started = &servers[*at].started;
                own.iter().any(|(file, goal)| {
                    (file, &goal.at.span, &goal.name) == (&real, &started.at.span, &started.name)
                })
            };
            Self::Others(path, (0..servers.len()).filter(is_a_goal).collect())
        };
        let goals = goals.iter().map(|goal| Self::Goal(*goal));
        goals.chain(paths.into_iter().map(rest_of)).collect()
    }

    pub fn read(&self, files: &Files) -> Seen {
        let mut seen = Seen::default();
        match self {
            Self::Goal(goal) => seen.servers.extend(goal.server(files)),
            Self::Others(path, goals) => {
                let scanner = Scanner::new(files.clone(), Given::default());
                let scanned = scanner.in_file(path).unwrap_or_default();
                let servers = scanned.servers.into_iter().enumerate();
                let others = servers.filter(|(at, _)| !goals.contains(at));
                let others = others.map(|(_, server)| server);
                seen.servers.extend(others.filter(may_have_a_model));
                seen.unread = scanned.unread.len();
            }
        }
        for (at, server) in seen.servers.iter().enumerate() {
            let view = |process: Process| (at, process.view());
            seen.views.extend(Process::all_of(server).map(view));
        }
        seen
    }

    pub fn is_met_by(&self, seen: &Seen) -> bool {
        matches!((self, &seen.servers[..]), (Self::Goal(goal), [server]) if goal.is_met_by(server))
    }

    /// The files that its servers' settings are written in, by their real paths.
    pub fn sources(&self, seen: &Seen) -> BTreeSet<PathBuf> {
        let mut titles = BTreeSet::new();
        for process in seen.servers.iter().flat_map(Process::all_of) {
            let others = process.others().map(|(_, value)| value);
            for text in others.chain(process.reading.arguments.clone()) {
                let pieces = text.pieces().iter();
                titles.extend(pieces.map(|piece| PathBuf::from(&piece.document.title)));
            }
        }
        if let Self::Others(path, _) = self {
            titles.insert(path.clone());
        }
        titles.iter().map(|path| atomic::resolved(path)).collect()
    }
}

impl Seen {
    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.views.iter().map(|(_, view)| view)
    }

    /// The first of its processes that is to have `change`, and has not.
    pub fn lacking(&self, change: &Change) -> Option<usize> {
        let mut views = self.views().enumerate();
        views.position(|(at, view)| change.process.is_none_or(|own| own == at) && !view.has(change))
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.unread == other.unread && self.views().eq(other.views())
    }
}

//! `scan`: the speculative servers of a repository, listed or each audited as `check` would.

mod entry;
mod judge;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

pub use self::entry::ServerEntry;
pub use self::judge::Judged;
use crate::audit::CheckpointCache;
use crate::deploy::{Files, Unread};
use crate::engine::launch::{Deployed, Given, Scanner};
use crate::error::Result;
use crate::finding::{Code, Finding, Label, Verdict};
use crate::source::Hub;
use crate::support::threads;

pub struct Scan {
    pub servers: Vec<Server>,
    pub unread: Vec<Unread>,
    /// False for `--list`.
    pub is_audited: bool,
    /// Whether there is an `--env` or a `--mount`, which a next command needs too.
    pub was_helped: bool,
}

pub struct Server {
    /// Its file, and what tells it from the others there. It stays the same when lines move.
    pub name: String,
    pub at: Label,
    pub entry: ServerEntry,
    /// For `--list`, only what is open. An error is a failure of the hub or the disk.
    pub judged: Result<Judged>,
}

pub struct Request<'a> {
    pub paths: &'a [PathBuf],
    pub excluded: &'a [String],
    pub given: Given,
}

impl Request<'_> {
    pub fn list(&self) -> Result<Scan> {
        self.run(false, |servers| servers.iter().map(judge::listed).collect())
    }

    pub fn audit(&self, hub: &Hub, deny_warnings: bool) -> Result<Scan> {
        let checkpoints = CheckpointCache::new(hub);
        let audit = |server: &Deployed| judge::audited(&checkpoints, server, deny_warnings);
        self.run(true, |servers| threads::map(servers, audit))
    }

    fn run(
        &self,
        is_audited: bool,
        judge: impl Fn(&[Deployed]) -> Vec<Result<Judged>>,
    ) -> Result<Scan> {
        let (deployed, unread) = self.find()?;
        let mut seen = HashMap::new();
        let server = |(deployed, judged): (&Deployed, _)| {
            let at = deployed.started.at.clone();
            let entry = ServerEntry::of(deployed);
            let file = path_of(&at);
            let name = match &entry.name {
                Some(name) => format!("{file} ({name})"),
                None => file.to_owned(),
            };
            let number = *seen
                .entry(name.clone())
                .and_modify(|n| *n += 1)
                .or_insert(1);
            Server {
                name: match number {
                    1 => name,
                    _ => format!("{name} #{number}"),
                },
                at,
                entry,
                judged,
            }
        };
        Ok(Scan {
            servers: deployed.iter().zip(judge(&deployed)).map(server).collect(),
            unread,
            is_audited,
            was_helped: !self.given.variables.is_empty() || !self.given.mounts.is_empty(),
        })
    }

    fn find(&self) -> Result<(Vec<Deployed>, Vec<Unread>)> {
        // Files are named from the folder that is scanned. Of several, no one is that.
        let root = match self.paths {
            [folder] if folder.is_dir() => folder,
            _ => Path::new(""),
        };
        let scanner = Scanner::new(Files::under(root), self.given.clone());
        let (mut servers, mut unread) = (Vec::new(), Vec::new());
        // One path may lie inside another.
        let mut earlier = HashSet::new();
        for path in self.paths {
            let mut found = scanner.under(path, self.excluded)?;
            let is_new = |at: &Label| !earlier.contains(&at.document.title);
            found.servers.retain(|server| is_new(&server.started.at));
            found.unread.retain(|file| is_new(&file.at));
            let places = found.servers.iter().map(|server| &server.started.at);
            let places = places.chain(found.unread.iter().map(|file| &file.at));
            earlier.extend(places.map(|at| at.document.title.clone()));
            servers.extend(found.servers);
            unread.extend(found.unread);
        }
        Ok((servers, unread))
    }
}

/// The file of `at`, as it is opened from the working folder.
pub fn path_of(at: &Label) -> &str {
    at.document.title.trim_start_matches("./")
}

impl Scan {
    /// Of the servers that could be judged. A list has one only if something is open.
    pub fn verdict(&self) -> Option<Verdict> {
        let verdicts = self.servers.iter().filter_map(Server::verdict);
        let unread = self.unread.iter().map(|_| Verdict::Unproven);
        let otherwise = self.is_audited.then_some(Verdict::Pass);
        verdicts.chain(unread).chain(otherwise).min()
    }

    /// Whether the hub or the disk kept a server from being judged.
    pub fn is_stopped(&self) -> bool {
        self.servers.iter().any(|server| server.judged.is_err())
    }
}

impl Server {
    pub fn verdict(&self) -> Option<Verdict> {
        self.judged.as_ref().ok()?.verdict
    }
}

pub fn unread_finding(file: &Unread) -> Finding {
    let message = format!(
        "{} switches speculation on, and could not be read as a server: {}",
        path_of(&file.at),
        file.reason
    );
    Finding::new(Code::Unread, message, UNREAD_HELP).at(file.at.clone())
}

pub const UNREAD_HELP: &str = "correct the file; or scan what is rendered from it, as in `helm \
    template . | draftlock scan -`, or `check` its pair, and then leave it out with `--exclude`";

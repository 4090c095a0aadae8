//! The names by which the servers of one file are told apart, and the server that a pair file names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::deploy::Files;
use crate::engine::launch::{Deployed, Given, Scanned, Scanner};
use crate::error::{Error, Result};
use crate::pair::{DeploymentTable, Pair, folder_of, relative_path};
use crate::support::secrets;
use crate::support::text::join;

pub struct Listed {
    /// Absent for a file's only server, if that has no name of its own.
    pub name: Option<String>,
    pub server: Deployed,
}

/// Every server of `file`. Those with no name, or with the same one, are counted, as in `2-of-3`. The
/// total is a part of the name, so that a server which is added cannot take another's place unseen.
pub fn servers_in(file: &Path, files: &Files, given: Given) -> Result<Vec<Listed>> {
    let Scanned { servers, unread } = Scanner::new(files.clone(), given).in_file(file)?;
    if let Some(unread) = unread.into_iter().next().filter(|_| servers.is_empty()) {
        return Err(Error::unreadable(file, unread.reason).at(unread.at));
    }
    let mut totals: HashMap<Option<String>, usize> = HashMap::new();
    for server in &servers {
        *totals.entry(server.started.name.clone()).or_default() += 1;
    }
    let is_alone = servers.len() == 1;
    let mut counts: HashMap<Option<String>, usize> = HashMap::new();
    let listed = |server: Deployed| {
        let own = server.started.name.clone();
        let total = totals[&own];
        let count = counts.entry(own.clone()).or_default();
        *count += 1;
        let name = match own {
            Some(name) if total == 1 => Some(name),
            Some(name) => Some(format!("{name}-{count}-of-{total}")),
            None => (!is_alone).then(|| format!("{count}-of-{total}")),
        };
        Listed { name, server }
    };
    Ok(servers.into_iter().map(listed).collect())
}

impl Listed {
    pub fn is_called(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name)
    }
}

/// Each name with its line, for a message.
pub fn list<'a>(servers: impl IntoIterator<Item = &'a Listed>) -> String {
    let one = |Listed { name, server }: &Listed| {
        let line = server.started.at.position().0 + 1;
        match name {
            Some(name) => format!("`{name}` (line {line})"),
            None => format!("one with no name (line {line})"),
        }
    };
    secrets::redact(&join(servers.into_iter().map(one)))
}

/// The way from `folder` to a file. A link keeps its own place, as the files beside it may be read too.
pub fn way_to(file: &Path, folder: &Path) -> Result<String> {
    let name = file.file_name().unwrap_or_default().display();
    Ok(match &*relative_path(&folder_of(file), folder)? {
        "." => name.to_string(),
        parent => format!("{parent}/{name}"),
    })
}

/// The file of one of the pair's deployments, from the working folder.
pub fn file_of(pair: &Pair, table: &DeploymentTable) -> PathBuf {
    let file = pair.folder.clone().unwrap_or_default().join(&table.file);
    way_to(&file, Path::new(".")).map_or(file, PathBuf::from)
}

/// What the pair file says of the things that the files leave open. The flags win.
pub fn given_by(pair: &Pair, table: Option<&DeploymentTable>, flags: &Given) -> Given {
    let folder = pair.folder.clone().unwrap_or_default();
    let mut variables = table.map(|table| table.env.clone()).unwrap_or_default();
    variables.extend(flags.variables.clone());
    Given {
        variables,
        mounts: pair.intent.mounts.read_in(&folder).and(&flags.mounts),
        releases: Vec::new(),
    }
}

/// The servers that a `[[deployment]]` may mean: the one that it names, or else all of its file's.
pub fn meant_by(
    pair: &Pair,
    table: &DeploymentTable,
    flags: &Given,
    files: &Files,
) -> Result<Vec<Listed>> {
    let file = file_of(pair, table);
    let mut servers = servers_in(&file, files, given_by(pair, Some(table), flags))?;
    let file = file.display();
    if servers.is_empty() {
        return Err(Error::input(format!("{file} starts no server")));
    }
    if let Some(name) = &table.name {
        if !servers.iter().any(|own| own.is_called(name)) {
            let others = list(&servers);
            let message = format!("{file} starts no server called `{name}`, but {others}");
            return Err(Error::input(message));
        }
        servers.retain(|own| own.is_called(name));
    }
    Ok(servers)
}

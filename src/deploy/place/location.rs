//! Where a path leads, whichever container it was written for.

use crate::deploy::open;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    /// The folder of the deployment file, or the working folder of a line that is given as text.
    Here,
    /// The server's machine, by how many containers and other machines lie between.
    Machine(usize),
    /// A volume or a bucket, by its name.
    Volume(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub root: Root,
    pub path: String,
}

impl Location {
    pub fn volume(name: &str) -> Self {
        Self {
            root: Root::Volume(name.trim_end_matches('/').to_owned()),
            path: String::new(),
        }
    }

    pub fn join(&self, rest: &str) -> Self {
        Self {
            root: self.root.clone(),
            path: joined(&self.path, rest),
        }
    }

    /// As the files spell it.
    pub fn name(&self) -> String {
        let name = match &self.root {
            Root::Volume(name) => format!("{name}/{}", self.path),
            Root::Here if !self.path.starts_with(['/', '~']) && !self.path.starts_with("..") => {
                format!("./{}", self.path)
            }
            Root::Here | Root::Machine(_) => self.path.clone(),
        };
        name.trim_end_matches('/').to_owned()
    }
}

/// A path that begins with an open value, such as `$HOME`, does not start at the working folder.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '~']) || open::first(path).is_some_and(|mark| path.starts_with(mark))
}

/// With no `.`, and `..` only where nothing that is known stands before it.
pub fn joined(folder: &str, rest: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(rest.split('/')) {
        let can_be_left = |last: &&str| !["..", "~"].contains(last) && !open::is_open(last);
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(can_be_left) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let root = if folder.starts_with('/') { "/" } else { "" };
    format!("{root}{}", parts.join("/"))
}

/// What is left of `path` below `folder`, or nothing of it if they are the same.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() {
        return (!is_absolute(path)).then_some(path);
    }
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    rest.strip_prefix('/').or(rest.is_empty().then_some(rest))
}

//! Flags of the commands that read deployment files.

use std::path::PathBuf;

use clap::Args;

use crate::engine::launch::Given;
use crate::error::{Error, Result};
use crate::pair::Mounts;

#[derive(Args)]
#[command(next_help_heading = "What the deployment files leave open")]
pub struct Scanning {
    /// A variable's value; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// What a path or a bucket in a container really is, a folder or a hub reference; may be repeated
    #[arg(long, value_name = "FROM=TO")]
    mount: Vec<String>,
}

#[derive(Args)]
pub struct Excluding {
    /// Leave out the files that match, as .gitignore does; may be repeated
    #[arg(long = "exclude", value_name = "GLOB")]
    pub excluded: Vec<String>,
}

impl Scanning {
    /// Parsed here and not by clap, whose errors would repeat a secret.
    pub fn given(&self) -> Result<Given> {
        let mounts = halves(
            &self.mount,
            "--mount takes FROM=TO, as in /models/chat=acme/chat-8b",
        )?;
        if let Some(cause) = mounts.iter().find_map(|(_, to)| Mounts::fault(to)) {
            return Err(Error::input(format!("--mount: {cause}")));
        }
        let variables = halves(
            &self.env,
            "--env takes NAME=VALUE, as in MODEL=acme/chat-8b",
        )?;
        Ok(Given {
            variables: variables.into_iter().collect(),
            mounts: mounts.into_iter().collect(),
            releases: Vec::new(),
        })
    }
}

pub fn require_present(paths: &[PathBuf]) -> Result<()> {
    let is_absent = |path: &&PathBuf| path.as_os_str() != "-" && !path.exists();
    match paths.iter().find(is_absent) {
        Some(path) => Err(Error::unreadable(path, "there is no such file or folder")),
        None => Ok(()),
    }
}

fn halves(arguments: &[String], usage: &str) -> Result<Vec<(String, String)>> {
    let split = |argument: &String| match argument.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err(Error::input(usage)),
    };
    arguments.iter().map(split).collect()
}

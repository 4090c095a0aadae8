//! Which pairs a command works on.

use std::path::{Path, PathBuf};

use clap::Args;

use super::flags::Settings;
use crate::audit::Audit;
use crate::engine::launch::{self, Line};
use crate::error::{Error, Result};
use crate::pair::{self, Pair, PairFile, Reference};
use crate::record::History;
use crate::report::About;
use crate::source::Hub;
use crate::support::text::some_of;

#[derive(Args)]
pub struct PairFiles {
    /// A pair's folder, its pair.toml or its name [default: every pair under pairs/]
    #[arg(value_name = "PAIR")]
    pairs: Vec<PathBuf>,
}

/// A pair that has no pair file.
#[derive(Args)]
pub struct Direct {
    /// A folder, owner/name, owner/name@revision or a hub URL
    #[arg(long, value_name = "REF")]
    target: Option<String>,
    /// The draft, given as the target is [default: the target's own MTP layer]
    #[arg(long, value_name = "REF", requires = "target")]
    draft: Option<String>,
    /// An SGLang or vLLM launch line, which is read and never run
    #[arg(
        long,
        value_name = "LINE",
        conflicts_with = "target",
        allow_hyphen_values = true
    )]
    command: Option<String>,
}

#[derive(Args)]
pub struct Selection {
    #[command(flatten)]
    files: PairFiles,
    #[command(flatten)]
    direct: Direct,
    #[command(flatten)]
    settings: Settings,
}

/// A pair that cannot be read does not keep the others from being judged.
pub struct Selected<T> {
    pub about: About,
    pub pair: Result<T>,
}

/// Parsed here and not by clap, whose errors would repeat a URL with its password.
pub fn reference(argument: &str, text: &str) -> Result<Reference> {
    Reference::parse(text).map_err(|cause| Error::input(format!("{argument}: {cause}")))
}

pub fn load(path: &Path) -> Result<Pair> {
    launch::absorb(Pair::load(&existing(path)?)?)
}

/// For a command that changes or exports one pair. It may be left out where there is only one.
pub fn the_one(path: Option<&Path>) -> Result<(About, PathBuf)> {
    let path = match path {
        Some(path) => path.to_owned(),
        None => match &pair::discover()?[..] {
            [only] => only.clone(),
            all => {
                let names: Vec<String> = all.iter().map(|path| pair::name_of(path)).collect();
                return Err(Error::input(format!(
                    "name one of the pairs: {}",
                    some_of(&names)
                )));
            }
        },
    };
    let file = existing(&path)?;
    Ok((About::pair(&file), file))
}

/// The pair file that `path` stands for, which need not be there if the pair's folder is: a history
/// must open when that file is broken or lost.
pub fn existing(path: &Path) -> Result<PathBuf> {
    match pair::locate(path) {
        file if !file.exists() && file == path => {
            let names = Vec::from_iter(
                pair::discover()
                    .iter()
                    .flatten()
                    .map(|path| pair::name_of(path)),
            );
            Err(
                Error::unreadable(path, "there is no such pair").help(if names.is_empty() {
                    "a name is looked for under pairs/ in the working folder".to_owned()
                } else {
                    format!("the pairs here are {}", some_of(&names))
                }),
            )
        }
        file => Ok(file),
    }
}

/// Gathers the facts, and what has changed since the pair's record.
pub fn audit_with_drift(hub: &Hub, pair: Pair) -> Result<Audit> {
    let floats = [Some(&pair.target), pair.draft.as_ref()]
        .into_iter()
        .flatten()
        .any(Reference::follows_a_branch);
    let history = match pair.folder.as_deref().map(History::read).transpose() {
        // A pinned pair can be judged without its history, which is for `verify` to examine.
        Err(_) if !floats => None,
        history => history?,
    };
    let mut audit = Audit::gather(hub, pair)?;
    if let Some(newest) = history.as_ref().and_then(|history| history.newest()) {
        audit.compare_with(hub, &newest.record.deployment)?;
    }
    Ok(audit)
}

impl PairFiles {
    /// Takes up to `most` record numbers from the end, unless a pair has such a name.
    pub fn take_numbers(&mut self, most: usize) -> Vec<usize> {
        let number = |path: &PathBuf| {
            path.to_str()?
                .parse()
                .ok()
                .filter(|_| !pair::locate(path).exists())
        };
        let mut numbers: Vec<usize> = self
            .pairs
            .iter()
            .rev()
            .take(most)
            .map_while(number)
            .collect();
        self.pairs.truncate(self.pairs.len() - numbers.len());
        numbers.reverse();
        numbers
    }

    pub fn select<T>(&self, open: impl Fn(&Path) -> Result<T>) -> Result<Vec<Selected<T>>> {
        let paths = match &self.pairs[..] {
            [] => pair::discover()?,
            paths => paths.to_vec(),
        };
        let names: Vec<String> = paths.iter().map(|path| pair::name_of(path)).collect();
        let selected = |(path, name): (&PathBuf, &String)| Selected {
            about: About {
                name: match names.iter().filter(|other| *other == name).count() {
                    1 => name.clone(),
                    _ => path.display().to_string(),
                },
                file: Some(pair::locate(path)),
            },
            pair: open(path),
        };
        let strays = self.pairs.is_empty().then(PairFile::strays);
        let stray = |(path, error): (PathBuf, Error)| Selected {
            about: About {
                name: path.display().to_string(),
                file: Some(path),
            },
            pair: Err(error),
        };
        let selected = paths.iter().zip(&names).map(selected);
        Ok(selected
            .chain(strays.into_iter().flatten().map(stray))
            .collect())
    }
}

impl Direct {
    pub fn pair(&self, settings: &Settings) -> Result<Option<Pair>> {
        Ok(self.line(settings)?.map(|line| line.pair))
    }

    /// The pair, and what a pair file would lack of its launch line.
    pub fn line(&self, settings: &Settings) -> Result<Option<Line>> {
        let overrides = settings.overrides();
        let Line { pair, left_out } = match (&self.command, &self.target) {
            (Some(line), _) => launch::parse(line)?,
            (None, Some(target)) => {
                let draft = self.draft.as_ref().map(|draft| reference("--draft", draft));
                Line {
                    pair: Pair::unnamed(reference("--target", target)?, draft.transpose()?),
                    left_out: Vec::new(),
                }
            }
            (None, None) => return Ok(None),
        };
        if let (Some(started), Some(named)) = (&pair.intent.engine, &overrides.engine)
            && started.name != named.name
        {
            let message = format!(
                "--command starts {}, and --engine names {}",
                started.name, named.name
            );
            return Err(Error::input(message));
        }
        let mut pair = pair.with(&overrides);
        let engine = pair.intent.engine.as_ref().filter(|_| pair.is_launch_line);
        pair.launch_findings
            .extend(engine.and_then(launch::assumed_release));
        Ok(Some(Line { pair, left_out }))
    }
}

impl Selection {
    pub fn pairs(&self) -> Result<Vec<Selected<Pair>>> {
        match self.direct.pair(&self.settings)? {
            None => self
                .files
                .select(|path| Ok(load(path)?.with(&self.settings.overrides()))),
            Some(_) if !self.files.pairs.is_empty() => Err(Error::input(
                "--target and --command take the place of PAIR; give one or the other",
            )),
            Some(pair) => Ok(vec![Selected {
                about: About::unnamed(&pair),
                pair: Ok(pair),
            }]),
        }
    }
}
